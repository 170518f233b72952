// The polynomials P of the math functions, written by tools/fit_polynomials.py.

// section: exp_polynomial | needs: polynomial
// exp(x) = 1 + x P(x), for |x| <= ln(2) / 2
template <class T> CUBECL_INLINE T exp_polynomial(T x) {
  if constexpr (is_double<T>)
    return polynomial(x, {1.0, 0.5000000000000009, 0.1666666666666618, 0.041666666666537816,
        0.008333333333626793, 0.0013888888942578683, 0.00019841269246532282, 2.480149360051833e-05,
        2.7557800394726216e-06, 2.763020325233964e-07, 2.4936913841369512e-08});
  else
    return polynomial(x, {0.99999934f, 0.4999907f, 0.1666849f, 0.041905824f, 0.008244268f});
}

// section: exp2_polynomial | needs: polynomial
// 2^x = 1 + x P(x), for |x| <= 1/2
template <class T> CUBECL_INLINE T exp2_polynomial(T x) {
  if constexpr (is_double<T>)
    return polynomial(x, {0.6931471805599454, 0.2402265069591012, 0.055504108664816594,
        0.009618129107596799, 0.0013333558147357125, 0.00015403530455090252, 1.525273305827248e-05,
        1.3215435894992993e-06, 1.0178349050584175e-07, 7.073720973040142e-09,
        4.4154731772101644e-10});
  else
    return polynomial(x, {0.6931467f, 0.24022202f, 0.055510376f, 0.0096734045f, 0.0013186412f});
}

// section: expm1_polynomial | needs: polynomial
// exp(x) = 1 + x + x^2 P(x), for |x| <= ln(2) / 2
template <class T> CUBECL_INLINE T expm1_polynomial(T x) {
  if constexpr (is_double<T>)
    return polynomial(x, {0.5, 0.16666666666666677, 0.04166666666666669, 0.008333333333321822,
        0.0013888888888890112, 0.00019841269885244778, 2.4801587285553815e-05,
        2.755724526960087e-06, 2.7557324373129493e-07, 2.510864152952079e-08,
        2.0895385497515176e-09});
  else
    return polynomial(x, {0.49999997f, 0.16666546f, 0.041667435f, 0.008366258f, 0.0013870646f});
}

// section: sinh_polynomial | needs: polynomial
// sinh(x) = x + x^3 P(x^2), for |x| <= 1
template <class T> CUBECL_INLINE T sinh_polynomial(T x) {
  if constexpr (is_double<T>)
    return polynomial(x, {0.16666666666666669, 0.008333333333332912, 0.00019841269841593665,
        2.755731910655649e-06, 2.5052131052960944e-08, 1.6056653050064736e-10,
        7.776845629195048e-13});
  else
    return polynomial(x, {0.16666716f, 0.0083302725f, 0.00020373087f});
}

// section: tanh_polynomial | needs: polynomial
// tanh(x) = x + x^3 P(x^2), for |x| <= 0.78125
template <class T> CUBECL_INLINE T tanh_polynomial(T x) {
  if constexpr (is_double<T>)
    return polynomial(x, {-0.33333333333333165, 0.13333333333311478, -0.053968253958299295,
        0.021869488306993715, -0.008863232406675116, 0.0035921005609976875, -0.0014556701496769822,
        0.0005893397090209434, -0.00023707921469484994, 9.254698438980763e-05,
        -3.2661950700613365e-05, 8.900699476914632e-06, -1.3237730442540946e-06});
  else
    return polynomial(x, {-0.33332953f, 0.13324314f, -0.053261425f, 0.01937242f, -0.004542999f});
}

// section: log_polynomial | needs: polynomial
// log(1 + x) = x + x^2 P(x), for 1 + x between sqrt(1/2) and sqrt(2)
template <class T> CUBECL_INLINE T log_polynomial(T x) {
  return polynomial(x, {-0.4999999f, 0.33333948f, -0.25001782f, 0.19962151f, -0.16570109f,
      0.14916925f, -0.1430936f, 0.087394305f});
}

// section: log_ratio_polynomial | needs: polynomial
// log((1 + x) / (1 - x)) = 2x + x^3 P(x^2), for |x| <= 3 - sqrt(8)
template <class T> CUBECL_INLINE T log_ratio_polynomial(T x) {
  return polynomial(x, {0.6666666666666734, 0.3999999999941672, 0.2857142874200424,
      0.22222198607808158, 0.1818356270121884, 0.15314088757330652, 0.14795593912975208});
}

// section: log_precise_polynomial | needs: polynomial
// log((1 + x) / (1 - x)) = 2x + 2x^3 / 3 + x^5 P(x^2), for |x| <= 3 - sqrt(8)
template <class T> CUBECL_INLINE T log_precise_polynomial(T x) {
  if constexpr (is_double<T>)
    return polynomial(x, {0.40000000000002256, 0.28571428570099733, 0.22222222519876378,
        0.18181784372516543, 0.1538675703106337, 0.1325682577784805, 0.13196245673022605});
  else
    return polynomial(x, {0.40000153f, 0.28547096f, 0.23419388f});
}

// section: cbrt_polynomial | needs: polynomial
// cbrt(1 + x) = P(x) to half the digits, for 1 + x between sqrt(1/2) and sqrt(2)
template <class T> CUBECL_INLINE T cbrt_polynomial(T x) {
  if constexpr (is_double<T>)
    return polynomial(x, {0.9999999999215048, 0.33333331829178214, -0.11111107428341799,
        0.06173042137661503, -0.04115618871407179, 0.030105453978757638, -0.02331587711400399,
        0.019929584505486906, -0.01825054473106682, 0.010558043532024521});
  else
    return polynomial(x, {1.0000051f, 0.33322427f, -0.1116052f, 0.065662004f, -0.037241127f});
}

// section: sin_polynomial | needs: polynomial
// sin(x) = x + x^3 P(x^2), for |x| up to a little over pi / 4
template <class T> CUBECL_INLINE T sin_polynomial(T x) {
  if constexpr (is_double<T>)
    return polynomial(x, {-0.1666666666666663, 0.008333333333321877, -0.00019841269829405889,
        2.7557313559447925e-06, -2.5050738211427437e-08, 1.5895680513910613e-10});
  else
    return polynomial(x, {-0.1666665f, 0.008331838f, -0.00019473334f});
}

// section: cos_polynomial | needs: polynomial
// cos(x) = 1 + x^2 P(x^2), for |x| up to a little over pi / 4
template <class T> CUBECL_INLINE T cos_polynomial(T x) {
  if constexpr (is_double<T>)
    return polynomial(x, {-0.5, 0.0416666666666666, -0.0013888888888874433, 2.4801587289626942e-05,
        -2.7557314383864673e-07, 2.0875726468239185e-09, -1.1359767436671805e-11});
  else
    return polynomial(x, {-0.5f, 0.041666638f, -0.0013886947f, 2.4391504e-05f});
}

// section: tan_polynomial | needs: polynomial
// tan(x) = x + x^3 P(x^2), for |x| up to a little over pi / 4
template <class T> CUBECL_INLINE T tan_polynomial(T x) {
  if constexpr (is_double<T>)
    return polynomial(x, {0.33333333333332754, 0.1333333333341776, 0.05396825392519749,
        0.021869489643823407, 0.008863218677674421, 0.0035922934442002715, 0.0014547315478564949,
        0.0005951756313135093, 0.0002220532847355487, 0.00013719783991143517,
        -2.7333917151537548e-05, 9.032384485503909e-05, -4.534743218421844e-05,
        2.0976623958565138e-05});
  else
    return polynomial(x, {0.33333376f, 0.13331775f, 0.054158032f, 0.020789756f, 0.012073953f,
        -0.0014308731f, 0.005102074f});
}

// section: asin_polynomial | needs: polynomial
// asin(x) = x + x^3 P(x^2), for |x| <= 1/2
template <class T> CUBECL_INLINE T asin_polynomial(T x) {
  if constexpr (is_double<T>)
    return polynomial(x, {0.16666666666665408, 0.07500000000337091, 0.044642856828284255,
        0.030381959138276574, 0.0223717580274564, 0.017359705016623764, 0.013885233671554505,
        0.012169219755766018, 0.006527952806927361, 0.019528299021808818, -0.016224270911716805,
        0.031912262770971256});
  else
    return polynomial(x, {0.16666752f, 0.074953094f, 0.04546915f, 0.024184778f, 0.042158306f});
}

// section: atan_polynomial | needs: polynomial
// atan(x) = x + x^3 P(x^2), for |x| <= 1/2
template <class T> CUBECL_INLINE T atan_polynomial(T x) {
  if constexpr (is_double<T>)
    return polynomial(x, {-0.3333333333333298, 0.1999999999990312, -0.14285714276387118,
        0.11111110659692255, -0.09090896246091074, 0.07692073932563227, -0.06663810808139005,
        0.05858300124043738, -0.051220108121681124, 0.04186517524902749, -0.027435149137168987,
        0.010116979524886006});
  else
    return polynomial(x, {-0.33333233f, 0.19994168f, -0.14174205f, 0.10155718f, -0.051247858f});
}

// section: erf_polynomial | needs: polynomial
// erf(x) = x + x P(x^2), for |x| <= 0.875
template <class T> CUBECL_INLINE T erf_polynomial(T x) {
  if constexpr (is_double<T>)
    return polynomial(x, {0.1283791670955126, -0.37612638903184126, 0.11283791670973987,
        -0.02686617064886304, 0.005223977663344544, -0.0008548329266548528, 0.00012055415425564204,
        -1.4927580699774973e-05, 1.6490664560895546e-06, -1.661791346625181e-07,
        1.591677048498373e-08, -1.2897876054231467e-09});
  else
    return polynomial(x, {0.12837915f, -0.37612507f, 0.112819605f, -0.026772043f, 0.005001376f,
        -0.000603366f});
}

// section: erf_tail_polynomial | needs: polynomial
// erfc(0.875 + x) = 2^P(x), as closely as erf needs, until erf rounds to 1
template <class T> CUBECL_INLINE T erf_tail_polynomial(T x) {
  if constexpr (is_double<T>)
    return polynomial(x, {-2.21139821323415, -3.506065942577456, -1.1924476020632298,
        -0.06765670529302298, 0.01633612532770111, -0.0030931302613814923, 0.000289655278992178,
        8.558140947036783e-05, -5.6906556834198604e-05, 1.770183671713745e-05,
        -3.113564411101222e-06, -5.4501539174990213e-08, 2.5324973901574626e-07,
        -9.721738456923398e-08, 2.1949748820157333e-08, -3.177438396487486e-09,
        2.740627497182285e-10, -1.0753114214384911e-11});
  else
    return polynomial(x, {-2.2113981f, -3.506073f, -1.1923655f, -0.06797213f, 0.016833717f,
        -0.0034334513f, 0.00041761357f});
}

// section: erfc_polynomial | needs: polynomial
// erf(x) = x + x P(x^2), for |x| <= 1/2
template <class T> CUBECL_INLINE T erfc_polynomial(T x) {
  if constexpr (is_double<T>)
    return polynomial(x, {0.1283791670955126, -0.3761263890318453, 0.11283791671037086,
        -0.026866170678484565, 0.005223978306523119, -0.0008548405209753454, 0.00012060605798310764,
        -1.513270070510885e-05, 2.0831078490748163e-06, -5.41581299334408e-07});
  else
    return polynomial(x, {0.12837917f, -0.3761261f, 0.11282851f, -0.02675826f, 0.00471916f});
}

// section: erfc_tail_polynomial | needs: polynomial
// (1 + 2x) exp(x^2) erfc(x) = 1 + P((x - 3) / (x + 3)), from 1/2 until erfc rounds to 0
template <class T> CUBECL_INLINE T erfc_tail_polynomial(T x) {
  if constexpr (is_double<T>)
    return polynomial(x, {0.25300805826972966, -0.1356211061245812, -0.04756229435345491,
        0.1296451587027635, -0.11927366341504818, 0.06830802734386907, -0.023770514924978302,
        0.0025293918181991354, 0.0018886904369488393, -0.0007798322966275386,
        -0.00010516034399308288, 0.00012509952588874611, 4.951781431261531e-06,
        -2.01013287564887e-05, -7.374170248632202e-07, 3.4744324809948027e-06,
        3.6566937932170204e-07, -6.196264081040003e-07, -1.4790124244787505e-07,
        1.0363698781420999e-07, 4.1649404469304905e-08, -1.2658937776443912e-08,
        -5.805124515523834e-09});
  else
    return polynomial(x, {0.25300807f, -0.1356211f, -0.047563f, 0.12964417f, -0.11926488f,
        0.06832943f, -0.023803692f, 0.002395823f, 0.0018972148f, -0.00049977587f});
}
