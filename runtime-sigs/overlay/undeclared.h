// Entries that the runtime exports and its installed headers do not declare.
// The generator keeps only those that the archive defines.

namespace Fortran::runtime {
class Descriptor;

using Complex4 = float _Complex;
using Complex8 = double _Complex;
using Complex10 = long double _Complex;
struct Complex16 {}; // The generator maps this name: C++ has no portable spelling for the type.

// The DOT_PRODUCT wrappers take two more arguments and drop them. Some of these wrappers are
// faulty: facts.txt refuses them.
#define BY_VALUE(K) \
  Complex##K _FortranASumComplex##K(const Descriptor &array, const char *source, int line, \
      int dim = 0, const Descriptor *mask = nullptr); \
  Complex##K _FortranAProductComplex##K(const Descriptor &array, const char *source, int line, \
      int dim = 0, const Descriptor *mask = nullptr); \
  Complex##K _FortranADotProductComplex##K(const Descriptor &x, const Descriptor &y, \
      const char *source, int line, int ignoredDim = 0, const void *ignoredMask = nullptr); \
  Complex##K _FortranAReduceComplex##K##Ref(REDUCE); \
  Complex##K _FortranAReduceComplex##K##Value(REDUCE);
#define REDUCE \
  void *operation, const Descriptor &x, const Descriptor &y, const char *source, int line, \
      int dim, const Descriptor *mask, const void *identity, bool ordered

extern "C" {
BY_VALUE(4) BY_VALUE(8) BY_VALUE(10) BY_VALUE(16)

Complex4 _FortranAcpowi(Complex4 base, std::int32_t exponent);
Complex4 _FortranAcpowk(Complex4 base, std::int64_t exponent);
Complex8 _FortranAzpowi(Complex8 base, std::int32_t exponent);
Complex8 _FortranAzpowk(Complex8 base, std::int64_t exponent);
Complex16 _FortranAcqpowi(Complex16 base, std::int32_t exponent);
Complex16 _FortranAcqpowk(Complex16 base, std::int64_t exponent);

bool _FortranAIsFinite4(float x);
bool _FortranAIsFinite8(double x);
bool _FortranAIsFinite10(long double x);
bool _FortranAIsFinite16(long double x);

bool _FortranARegisterConfigureEnv(void *before, void *after);
}
} // namespace Fortran::runtime
