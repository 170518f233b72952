// Functions of float and double that are the platform's own, or a few lines over them.

// section: isnan isinf isfinite
template <class T> CUBECL_INLINE bool $name(T x) { return ::$name(x); }
