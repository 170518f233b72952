// The checks of cubecl.sanitize(). Each helper gives false once it has filled in the report.
//
// Cubes run one after the other, and the units of a cube in turns. A clock ticks at each barrier.
// An earlier access is ordered with a later one if one unit made both, or if its time is below
// that of a barrier which both units have passed.

// section: Sanitizer | needs: Shadow
enum Reason { no_memory, failed_check, race, unwritten, unfinished_copy };

// The fault record, which faults.py reads. The kernel adds the details.
struct Report {
  int64 details[2];
  uint32 reason;
  struct Party { uint32 site, unit, x, y, z; } party, rival;
};

// One scalar that an unfinished copy reads or writes, or with no cells, the end of a stage.
struct Pending {
  Pending* next;
  Access access;
  uint64 first;
  int32 cells, kind, channel;
};

struct Sanitizer {
  enum { plane_dim = 32, most_units = 1024, any_of_cube = 1 };
  static constexpr uint64 shared_cells = 1ull << 56;  // The cells of arguments lie above these.
  enum Distance { ordered, same_plane, other_plane, other_cube };

  struct Unit {
    int32 waits_at;  // A site, plus one.
    bool has_returned;
    Pending *oldest, *newest;
  };

  Shadow shadow;
  Report* report;
  const uint32* cube_count;
  int32 unit_count, phase;
  uint64 cubes_begun, clock;
  // The times of the last barrier of the cube, and of each plane.
  uint64 cube_time, plane_times[most_units / plane_dim];
  Unit units[most_units];
  Pending* spare;

  Access now(int32 site, int32 unit, int32 holder = 0) const {
    return {clock, uint32(site), cubes_begun - 1, uint32(unit), uint32(holder)};
  }

  // Another cube's shared memory has the same cells, and is other memory.
  bool has(const Access* accesses, uint64 cell) const {
    if (!accesses) return false;
    Access access = accesses[cell % Page::cells];
    return access.time != 0 && (cell >= shared_cells || access.cube == cubes_begun - 1);
  }

  // Between a cell's entry in an array of a History, and a later access.
  Distance distance(const Access* accesses, uint64 cell, Access later) const {
    if (!has(accesses, cell)) return ordered;
    Access earlier = accesses[cell % Page::cells];
    if (earlier.cube != later.cube) return other_cube;
    if (earlier.time < cube_time) return ordered;
    if (later.holder == any_of_cube && unit_count > plane_dim) return other_plane;
    if (earlier.unit / plane_dim != later.unit / plane_dim) return other_plane;
    if (earlier.time < plane_times[later.unit / plane_dim]) return ordered;
    return earlier.unit == later.unit && earlier.holder == later.holder ? ordered : same_plane;
  }

  Report::Party party(Access access) const {
    uint64 cube = access.cube, x = cube_count[0], y = cube_count[1];
    return {uint32(access.site), uint32(access.unit), uint32(cube % x), uint32(cube / x % y),
            uint32(cube / x / y)};
  }

  __attribute__((noinline)) bool fail(Reason reason, Access access = {}, Access rival = {}) {
    report->reason = reason;
    report->party = party(access);
    report->rival = party(rival);
    return false;
  }
};

// section: open_sanitizer | needs: Sanitizer
// The launch's sanitizer, which its first chunk of cubes makes. Null if there is no memory for it.
static Sanitizer* open_sanitizer(void* address, const uint32* cube_count, int64* record,
                                 int32 units, uint64 most_bytes) {
  Arena* arena = static_cast<Arena*>(address);
  Report* report = reinterpret_cast<Report*>(record);
  Sanitizer* s = static_cast<Sanitizer*>(arena->root);
  if (!s) {
    Shadow shadow = {arena, most_bytes, nullptr, 0, 0};
    report->reason = no_memory;
    if (!shadow.provide(s, 1)) return nullptr;
    arena->root = s;
    s->shadow = shadow;
    s->unit_count = units;
  }
  s->report = report;
  s->cube_count = cube_count;
  return s;
}

// section: begin_cube | needs: Sanitizer
static void begin_cube(Sanitizer& s) {
  ++s.cubes_begun;
  s.clock = 1;
  s.cube_time = 0;
  for (uint64& time : s.plane_times) time = 0;
  for (int32 unit = 0; unit < s.unit_count; ++unit) s.units[unit].has_returned = false;
}

// section: blame | needs: Sanitizer
static void blame(Sanitizer& s, int32 site, int32 unit) { s.fail(failed_check, s.now(site, unit)); }

// section: retire | needs: Sanitizer
static void retire(Sanitizer& s, int32 unit) { s.units[unit].has_returned = true; }

// section: reach | needs: Sanitizer
static void reach(Sanitizer& s, int32 site, int32 unit) { s.units[unit].waits_at = site + 1; }

// section: meet | needs: Sanitizer
// Lets go the units that have reached a site. Of each plane, or of the cube, these must be none or
// all that have not returned. Only a barrier orders their accesses.
__attribute__((noinline)) static bool meet(Sanitizer& s, int32 site, bool is_cube,
                                           bool is_barrier) {
  int32 span = is_cube ? s.unit_count : int32(s.plane_dim);
  for (int32 first = 0; first < s.unit_count; first += span) {
    int32 arrived = 0, running = 0, lowest = 0;
    for (int32 unit = first; unit < first + span && unit < s.unit_count; ++unit) {
      running += !s.units[unit].has_returned;
      if (s.units[unit].waits_at != site + 1) continue;
      s.units[unit].waits_at = 0;
      if (arrived++ == 0) lowest = unit;
    }
    if (arrived == 0) continue;
    if (arrived != running) {
      s.report->details[0] = arrived;
      s.report->details[1] = running;
      return s.fail(failed_check, s.now(site, lowest));
    }
    if (is_barrier) (is_cube ? s.cube_time : s.plane_times[first / s.plane_dim]) = ++s.clock;
  }
  return true;
}

// section: remember | needs: Sanitizer
static bool remember(Sanitizer& s, Page& page, uint64 cell, int32 kind, Access access) {
  History& history = page.histories[kind][s.phase];
  uint64 at = cell % Page::cells;
  if (!s.shadow.provide(history.latest, Page::cells)) return s.fail(no_memory);
  Sanitizer::Distance away = s.distance(history.latest, cell, access);
  if (away != s.ordered && away >= s.distance(history.farthest, cell, access)) {
    if (!s.shadow.provide(history.farthest, Page::cells)) return s.fail(no_memory);
    history.farthest[at] = history.latest[at];
  }
  history.latest[at] = access;
  return true;
}

// section: track | needs: remember
static Access unfinished(const Sanitizer& s, uint64 cell, int32 kind) {
  for (int32 unit = 0; unit < s.unit_count; ++unit) {
    for (const Pending* copy = s.units[unit].oldest; copy; copy = copy->next) {
      if (copy->kind == kind && cell - copy->first < uint64(copy->cells)) return copy->access;
    }
  }
  return {};
}

static bool is_allowed(Sanitizer& s, const Page& page, uint64 cell, int32 kind, Access access) {
  uint64 at = cell % Page::cells;
  for (int32 other = 0; other < kind_count; ++other) {
    bool one_writes = (kind | other) & 1, both_are_atomic = kind & other & 2;
    if (!one_writes || both_are_atomic) continue;
    if (other <= plain_write && page.copies[other] && page.copies[other][at]) {
      return s.fail(unfinished_copy, access, unfinished(s, cell, other));
    }
    for (const auto& [latest, far] : page.histories[other]) {
      if (s.distance(latest, cell, access) != s.ordered) return s.fail(race, access, latest[at]);
      if (s.distance(far, cell, access) != s.ordered) return s.fail(race, access, far[at]);
    }
  }
  return true;
}

// Checks an access to one scalar, and remembers it.
__attribute__((noinline)) static bool track(Sanitizer& s, int32 site, int32 unit, int32 holder,
                                            int32 kind, bool reads, uint64 first, int32 cells) {
  Access access = s.now(site, unit, holder);
  for (uint64 cell = first; cell < first + cells; ++cell) {
    Page* page = s.shadow.page_of(cell);
    if (!page) return s.fail(no_memory);
    if (!is_allowed(s, *page, cell, kind, access)) return false;
    if (reads && cell < s.shared_cells) {
      bool is_written = false;
      for (int32 write = plain_write; write < kind_count; write += 2) {
        for (const History& past : page->histories[write]) is_written |= s.has(past.latest, cell);
      }
      if (!is_written) return s.fail(unwritten, access);
    }
    if (!remember(s, *page, cell, kind, access)) return false;
  }
  return true;
}
