// The scalar types, and the qualifier of every helper.

// section: inline | scope: global
#define CUBECL_INLINE inline __attribute__((always_inline))

// section: f16 bf16 | needs: integers | scope: global
typedef uint16 $name;

// section: e4m3 e5m2 | needs: integers | scope: global
typedef uint8 $name;
