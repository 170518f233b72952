// The shadow of shared memory under cubecl.sanitize(): two Accesses for each element.

// section: Accesses
// The reads, or the writes, since the last sync_cube. Units are stored plus one, with 0 for none.
struct Accesses {
    int32 cube_epoch;
    int32 plane_epoch;
    int32 last;
    int32 neighbour;  // Another unit of last's plane, since that plane's last sync_plane.
    int32 stranger;   // A unit of another plane than last's.

    static bool share_plane(int32 a, int32 b) { return (a - 1) / 32 == (b - 1) / 32; }

    void add(int32 unit, int32 cube, int32 plane) {
        if (cube_epoch != cube) {
            neighbour = stranger = 0;
        } else if (!share_plane(last, unit + 1)) {
            stranger = last;
            neighbour = 0;
        } else if (plane_epoch != plane) {
            neighbour = 0;
        } else if (last != unit + 1) {
            neighbour = last;
        }
        cube_epoch = cube;
        plane_epoch = plane;
        last = unit + 1;
    }

    // A unit whose access is not ordered with this one's, or -1.
    int32 rival(int32 unit, int32 cube, int32 plane) const {
        if (cube_epoch != cube) return -1;
        if (!share_plane(last, unit + 1)) return last - 1;
        if (stranger) return stranger - 1;
        if (plane_epoch != plane) return -1;
        return (last != unit + 1 ? last : neighbour) - 1;
    }
};
CUBECL_INLINE Accesses& writes(int32* shadow, int64 at) { return ((Accesses*)shadow)[2 * at]; }
CUBECL_INLINE Accesses& reads(int32* shadow, int64 at) { return ((Accesses*)shadow)[2 * at + 1]; }

// section: racing_writer | needs: Accesses
static int32 racing_writer(int32* shadow, int64 at, int32 unit, int32 cube, int32 plane) {
    return writes(shadow, at).rival(unit, cube, plane);
}

// section: racing_reader | needs: Accesses
static int32 racing_reader(int32* shadow, int64 at, int32 unit, int32 cube, int32 plane) {
    return reads(shadow, at).rival(unit, cube, plane);
}

// section: note_read | needs: Accesses
// Gives 0 if the element has never been written.
static int32 note_read(int32* shadow, int64 at, int32 unit, int32 cube, int32 plane) {
    reads(shadow, at).add(unit, cube, plane);
    return writes(shadow, at).last;
}

// section: note_write | needs: Accesses
static int32 note_write(int32* shadow, int64 at, int32 unit, int32 cube, int32 plane) {
    writes(shadow, at).add(unit, cube, plane);
    return 0;
}
