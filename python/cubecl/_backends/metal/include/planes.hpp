// What the shared plane operations are built on.

// section: ballot | needs: Lanes
// A vote leaves the bits of absent lanes undefined.
CUBECL_INLINE Lanes ballot(bool vote) {
  Lanes active = metal::simd_vote::vote_t(metal::simd_active_threads_mask());
  return metal::simd_vote::vote_t(metal::simd_ballot(vote)) & active;
}

// section: shuffle | needs: Plane
template <class T> CUBECL_INLINE T shuffle(Plane, T value, int32 source) {
  return metal::simd_shuffle(value, ushort(source));
}
CUBECL_INLINE uint64 shuffle(Plane plane, uint64 value, int32 source) {
  uint64 high = shuffle(plane, uint32(value >> 32), source);
  return high << 32 | shuffle(plane, uint32(value), source);
}
CUBECL_INLINE int64 shuffle(Plane plane, int64 value, int32 source) {
  return int64(shuffle(plane, uint64(value), source));
}

// section: sync_plane
CUBECL_INLINE void sync_plane() {
  metal::simdgroup_barrier(metal::mem_flags::mem_threadgroup | metal::mem_flags::mem_device);
}
