// What the shared plane operations are built on.

// section: Lanes
typedef uint32 Lanes;

// section: ballot | needs: Lanes
CUBECL_INLINE Lanes ballot(Lanes lanes, bool vote) { return __ballot_sync(lanes, vote); }

// section: shuffle | needs: Plane
template <class T> CUBECL_INLINE T shuffle(Plane plane, T value, int32 source) {
  return __shfl_sync(plane.lanes, value, source);
}

// section: sync_plane | needs: Lanes
CUBECL_INLINE void sync_plane(Lanes lanes) { __syncwarp(lanes); }
