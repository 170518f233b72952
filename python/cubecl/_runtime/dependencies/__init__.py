"""What a variant of a kernel depends on: the guards that launches check, and its key in the cache.

| module | job |
|---|---|
| `reads` | lists the names that a function reads |
| `guards` | looks a name up, or a chain of attributes |
| `constants` | writes a value into the key |
| `search` | follows a kernel's names while they end in constants, and has `Dependencies` |
| `structs` | lists what of a struct class the search has to follow |
| `observer` | for any other kernel, sees which code runs during the trace |
| `reach` | follows the names of that code |
| `objects` | tells the user's code from a library's, and lists what a container holds |
| `churn` | warns of a kernel that each launch compiles again |

A launch from the cache imports neither `observer` nor what that needs.
"""
