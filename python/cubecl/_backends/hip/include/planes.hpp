// What the shared plane operations are built on.

// section: ballot | needs: Lanes
CUBECL_INLINE Lanes ballot(bool vote) { return __ballot(vote); }

// section: shuffle | needs: Plane
template <class T> CUBECL_INLINE T shuffle(Plane, T value, int32 source) {
  return __shfl(value, source);
}

// section: sync_plane
CUBECL_INLINE void sync_plane() {
  __builtin_amdgcn_fence(__ATOMIC_RELEASE, "wavefront");
  __builtin_amdgcn_wave_barrier();
  __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "wavefront");
}
