// Operators as types, for the atomics, plane operations and matrices that are generic in them.

// section: Arithmetic | needs: Word
// The type that T is added and multiplied in: a float itself, an integer one that wraps.
template <class T> struct ArithmeticOf { typedef Word<T> type; };
template <> struct ArithmeticOf<float> { typedef float type; };
#ifndef __METAL_VERSION__
template <> struct ArithmeticOf<double> { typedef double type; };
#endif
template <class T> using Arithmetic = typename ArithmeticOf<T>::type;

// section: Sum | needs: Arithmetic
struct Sum {
  enum { identity = 0 };
  template <class T> static CUBECL_INLINE T of(T a, T b) {
    return T(Arithmetic<T>(a) + Arithmetic<T>(b));
  }
};

// section: Product | needs: Arithmetic
struct Product {
  enum { identity = 1 };
  template <class T> static CUBECL_INLINE T of(T a, T b) {
    return T(Arithmetic<T>(a) * Arithmetic<T>(b));
  }
};

// section: Minimum | needs: min
struct Minimum {
  template <class T> static CUBECL_INLINE T of(T a, T b) { return cubecl::min(a, b); }
};

// section: Maximum | needs: max
struct Maximum {
  template <class T> static CUBECL_INLINE T of(T a, T b) { return cubecl::max(a, b); }
};
