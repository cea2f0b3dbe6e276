// 16-byte registers with C++ operators: the compiler's own vector types, or plain arrays.
#pragma once

#if defined(__GNUC__) && !defined(FASTACT_STANDARD_CXX)

template <class T> struct LanesOf { typedef T type __attribute__((vector_size(16))); };
template <class T> using Lanes = typename LanesOf<T>::type;
template <class M, class R> PRIMITIVE R choose(M mask, R yes, R no) { return mask ? yes : no; }

#else

template <class T> struct Lanes {
    T lane[16 / sizeof(T)];
    T& operator[](int i) { return lane[i]; }
    T operator[](int i) const { return lane[i]; }
};

#define FASTACT_EACH_LANE(value)                                    \
    Lanes<T> out;                                                   \
    for (int i = 0; i < int(16 / sizeof(T)); i++) out[i] = T(value); \
    return out;
#define FASTACT_LANE_OPERATOR(op) \
    template <class T> inline Lanes<T> operator op(Lanes<T> a, Lanes<T> b) { FASTACT_EACH_LANE(a[i] op b[i]) }

FASTACT_LANE_OPERATOR(+) FASTACT_LANE_OPERATOR(-) FASTACT_LANE_OPERATOR(*) FASTACT_LANE_OPERATOR(/)
FASTACT_LANE_OPERATOR(&) FASTACT_LANE_OPERATOR(^)
FASTACT_LANE_OPERATOR(<) FASTACT_LANE_OPERATOR(<=) FASTACT_LANE_OPERATOR(==)
template <class T> inline Lanes<T> operator<<(Lanes<T> a, int n) { FASTACT_EACH_LANE(a[i] << n) }
template <class T> inline Lanes<T> operator>>(Lanes<T> a, int n) { FASTACT_EACH_LANE(a[i] >> n) }
template <class T> inline Lanes<T> choose(Lanes<T> mask, Lanes<T> yes, Lanes<T> no) {
    FASTACT_EACH_LANE(mask[i] != 0 ? yes[i] : no[i])
}

#endif
