// What control flow and printing need.

// section: metal_namespace | needs: metal_stdlib | scope: global
using namespace metal;

// section: metal_logging | needs: metal_stdlib | scope: global
#include <metal_logging>
