"""A `@cube` function that Python calls. It runs as one unit, inside a kernel that is made for it.

    arguments -> a tree and its leaves -> launch -> the tree of traced values -> the function
    result <- a tree and its leaves <- two arrays <- the traced result and changed arguments

| module | job |
|---|---|
| `trees` | the form of nested values, and how they are put together again |
| `arguments` | takes Python's arguments apart, and gives each leaf a type |
| `boundary` | the kernel's side: it inlines the function, and stores what comes out |
| `driver` | makes the kernel for a form of call, and launches it |
"""
