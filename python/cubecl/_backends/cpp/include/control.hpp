// Index checks, and loops whose counter cannot overflow.

// section: in_range | needs: Word
template <class T> CUBECL_INLINE bool in_range(T index, T length) {
  return Word<T>(index) < Word<T>(length);
}

// section: precedes
// Whether range(i, stop, step) has an element.
template <class T, class Step> CUBECL_INLINE bool precedes(T i, T stop, Step step) {
  return step > 0 ? i < stop : step < 0 && i > stop;
}

// section: advance | needs: Word
// The element after i, or else stop.
template <class T, class Step> CUBECL_INLINE T advance(T i, T stop, Step step) {
  Word<T> gap = step > 0 ? Word<T>(stop) - Word<T>(i) : Word<T>(i) - Word<T>(stop);
  Word<T> size = step > 0 ? Word<T>(step) : Word<T>(0) - Word<T>(step);
  return gap > size ? T(Word<T>(i) + Word<T>(step)) : stop;
}

// section: range | needs: Word precedes
// Python's range. It counts the iterations, which lets the compiler unroll and vectorize the loop.
template <class T> struct Range {
  Word<T> value, step, left;

  CUBECL_INLINE Range begin() const { return *this; }
  CUBECL_INLINE Range end() const { return Range{0, 0, 0}; }
  CUBECL_INLINE bool operator!=(Range other) const { return left != other.left; }
  CUBECL_INLINE T operator*() const { return T(value); }
  CUBECL_INLINE void operator++() { value += step, --left; }
};

template <class T, class Step> CUBECL_INLINE Range<T> range(T start, T stop, Step step) {
  Word<T> gap = step > 0 ? Word<T>(stop) - Word<T>(start) : Word<T>(start) - Word<T>(stop);
  Word<T> size = step > 0 ? Word<T>(step) : Word<T>(0) - Word<T>(step);
  Word<T> length = precedes(start, stop, step) ? (gap - 1) / size + 1 : 0;
  return Range<T>{Word<T>(start), Word<T>(step), length};
}
