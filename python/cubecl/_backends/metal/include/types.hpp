// The scalar types, and the qualifier of every helper.

// section: inline | needs: metal_stdlib | scope: global
#define CUBECL_INLINE inline

// section: metal_stdlib | scope: global
#include <metal_stdlib>

// section: integers | needs: metal_stdlib | scope: global
// Metal reserves the first four names for vectors, so they cannot be typedefs.
#define int8 char
#define int16 short
#define uint8 uchar
#define uint16 ushort
typedef int int32;
typedef long int64;
typedef uint uint32;
typedef ulong uint64;

// section: f16 bf16 | needs: metal_stdlib | scope: global
