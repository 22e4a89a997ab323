// Stands in for what device code takes from PyTorch's headers. The types have PyTorch's names, sizes and
// conversions, so kernels get the figures that they have in a real build. Each `#ifdef` part comes only where
// the code needs it.

namespace c10 {
enum class ScalarType : signed char {
  Byte, Char, Short, Int, Long, Half, Float, Double, ComplexHalf, ComplexFloat, ComplexDouble, Bool, BFloat16 = 15
};
constexpr ScalarType kByte = ScalarType::Byte, kChar = ScalarType::Char, kShort = ScalarType::Short,
                     kInt = ScalarType::Int, kLong = ScalarType::Long, kHalf = ScalarType::Half,
                     kFloat = ScalarType::Float, kDouble = ScalarType::Double, kBool = ScalarType::Bool,
                     kBFloat16 = ScalarType::BFloat16, kUInt8 = kByte, kInt8 = kChar, kInt16 = kShort,
                     kInt32 = kInt, kInt64 = kLong, kFloat16 = kHalf, kFloat32 = kFloat, kFloat64 = kDouble;
struct Half;
struct BFloat16;

#ifdef __TORCH_HALVES
#define __TORCH_COMPOUND(T, op) \
  __device__ inline T& operator op##=(T& a, const T& b) { return a = a op b; } \
  __device__ inline float& operator op##=(float& a, const T& b) { return a op##= float(b); }
#define __TORCH_MIXED(T, op, Other, Result, Wide) \
  __device__ inline Result operator op(T a, Other b) { return Wide(float(a)) op Wide(Result(b)); } \
  __device__ inline Result operator op(Other a, T b) { return Wide(Result(a)) op Wide(float(b)); }
#define __TORCH_OPERATOR(T, op) \
  __device__ inline T operator op(const T& a, const T& b) { return float(a) op float(b); } \
  __TORCH_COMPOUND(T, op) \
  __TORCH_MIXED(T, op, float, float, float) \
  __TORCH_MIXED(T, op, double, double, double) \
  __TORCH_MIXED(T, op, int, T, float) \
  __TORCH_MIXED(T, op, ptrdiff_t, T, float)
#define __TORCH_NARROW_FLOAT(T, Native, from_float, to_float, from_bits_of, bits_of) \
  struct alignas(2) T { \
    unsigned short x; \
    struct from_bits_t {}; \
    __device__ static constexpr from_bits_t from_bits() { return {}; } \
    T() = default; \
    __device__ constexpr T(unsigned short bits, from_bits_t) : x(bits) {} \
    __device__ T(float value) : x(bits_of(from_float(value))) {} \
    __device__ T(const Native& value) : x(bits_of(value)) {} \
    __device__ operator float() const { return to_float(from_bits_of(x)); } \
    __TORCH_TO_NATIVE __device__ operator Native() const { return from_bits_of(x); } \
  }; \
  __TORCH_OPERATOR(T, +) __TORCH_OPERATOR(T, -) __TORCH_OPERATOR(T, *) __TORCH_OPERATOR(T, /) \
  __device__ inline T operator-(const T& a) { return -float(a); } \
  __device__ inline T __ldg(const T* address) { return T(::__ldg(&address->x), T::from_bits()); }
#define __TORCH_TO_NATIVE
__TORCH_NARROW_FLOAT(Half, __half, __float2half, __half2float, __ushort_as_half, __half_as_ushort)
#undef __TORCH_TO_NATIVE
#define __TORCH_TO_NATIVE explicit
__TORCH_NARROW_FLOAT(BFloat16, __nv_bfloat16, __float2bfloat16, __bfloat162float, __ushort_as_bfloat16,
                     __bfloat16_as_ushort)
#endif

#ifdef __TORCH_COMPLEX
using ::cuda::std::complex;
#endif

namespace impl {
template <ScalarType> struct ScalarTypeToCPPType;
#define __TORCH_TYPE(name, T) template <> struct ScalarTypeToCPPType<ScalarType::name> { typedef T type; };
__TORCH_TYPE(Byte, unsigned char) __TORCH_TYPE(Char, signed char) __TORCH_TYPE(Short, short)
__TORCH_TYPE(Int, int) __TORCH_TYPE(Long, ptrdiff_t) __TORCH_TYPE(Half, Half) __TORCH_TYPE(Float, float)
__TORCH_TYPE(Double, double) __TORCH_TYPE(Bool, bool) __TORCH_TYPE(BFloat16, BFloat16)
template <ScalarType S> using ScalarTypeToCPPTypeT = typename ScalarTypeToCPPType<S>::type;
}
}

namespace at {
using namespace c10;
struct Tensor {};

template <class T> struct OpMathType { typedef T type; };
template <> struct OpMathType<Half> { typedef float type; };
template <> struct OpMathType<BFloat16> { typedef float type; };
template <class T> using opmath_type = typename OpMathType<T>::type;
template <class T, bool is_cuda> struct AccumulateType : OpMathType<T> {};
template <> struct AccumulateType<float, false> { typedef double type; };
#define __TORCH_SUMS_AS_LONG(T) template <bool is_cuda> struct AccumulateType<T, is_cuda> { typedef ptrdiff_t type; };
__TORCH_SUMS_AS_LONG(signed char) __TORCH_SUMS_AS_LONG(unsigned char) __TORCH_SUMS_AS_LONG(short)
__TORCH_SUMS_AS_LONG(int)
template <class T, bool is_cuda> using acc_type = typename AccumulateType<T, is_cuda>::type;
template <class T> __device__ constexpr T ceil_div(T a, T b) { return (a + b - 1) / b; }

template <class T> struct DefaultPtrTraits { typedef T* PtrType; };
template <class T> struct RestrictPtrTraits { typedef T* __restrict__ PtrType; };

template <class T, size_t N, template <class> class Traits = DefaultPtrTraits, class Index = ptrdiff_t>
struct TensorAccessor {
  typename Traits<T>::PtrType data_;
  const Index *sizes_, *strides_;
  __device__ Index size(Index axis) const { return sizes_[axis]; }
  __device__ Index stride(Index axis) const { return strides_[axis]; }
  __device__ T* data() const { return data_; }
  __device__ decltype(auto) operator[](Index i) const {
    if constexpr (N == 1) return data_[strides_[0] * i];
    else return TensorAccessor<T, N - 1, Traits, Index>{data_ + strides_[0] * i, sizes_ + 1, strides_ + 1};
  }
};

template <class T, size_t N, template <class> class Traits = DefaultPtrTraits, class Index = ptrdiff_t>
struct GenericPackedTensorAccessor {
  typename Traits<T>::PtrType data_;
  Index sizes_[N], strides_[N];
  __device__ Index size(Index axis) const { return sizes_[axis]; }
  __device__ Index stride(Index axis) const { return strides_[axis]; }
  __device__ T* data() const { return data_; }
  __device__ decltype(auto) operator[](Index i) const {
    return TensorAccessor<T, N, Traits, Index>{data_, sizes_, strides_}[i];
  }
};
template <class T, size_t N, template <class> class Traits = DefaultPtrTraits, class Index = ptrdiff_t>
using PackedTensorAccessor = GenericPackedTensorAccessor<T, N, Traits, Index>;
template <class T, size_t N, template <class> class Traits = DefaultPtrTraits>
using PackedTensorAccessor32 = GenericPackedTensorAccessor<T, N, Traits, int>;
template <class T, size_t N, template <class> class Traits = DefaultPtrTraits>
using PackedTensorAccessor64 = GenericPackedTensorAccessor<T, N, Traits, ptrdiff_t>;

namespace native {}
namespace cuda {
template <class T> __device__ constexpr T ATenCeilDiv(T a, T b) { return (a + b - 1) / b; }
namespace detail {
template <class T, class Index> struct TensorInfo {
  T* data;
  Index sizes[25], strides[25];
  int dims;
};
// With -1 for Dims, the tensor says how many it has.
template <class T, class Index, int Dims> struct IndexToOffset {
  static __device__ Index get(Index linear, const TensorInfo<T, Index>& info) {
    Index offset = 0;
    for (int axis = (Dims < 0 ? info.dims : Dims) - 1; axis > 0; linear /= info.sizes[axis--])
      offset += linear % info.sizes[axis] * info.strides[axis];
    return offset + linear * info.strides[0];
  }
};
}
}
}
namespace torch { using namespace at; }
#ifdef __TORCH_THC
template <class T> __device__ constexpr T THCCeilDiv(T a, T b) { return (a + b - 1) / b; }
#endif

#if defined(__TORCH_HALVES) && defined(__TORCH_LIMITS)
namespace cuda { namespace std {
#define __TORCH_LIMITS_OF(T, least, most, step, endless) \
  template <> class numeric_limits<T> { \
   public: \
    static constexpr bool is_specialized = true, is_signed = true, is_integer = false, has_infinity = true; \
    __device__ static constexpr T min() { return T(least, T::from_bits()); } \
    __device__ static constexpr T max() { return T(most, T::from_bits()); } \
    __device__ static constexpr T lowest() { return T(most | 0x8000, T::from_bits()); } \
    __device__ static constexpr T epsilon() { return T(step, T::from_bits()); } \
    __device__ static constexpr T infinity() { return T(endless, T::from_bits()); } \
    __device__ static constexpr T quiet_NaN() { return T(0x7FFF, T::from_bits()); } \
  };
__TORCH_LIMITS_OF(c10::Half, 0x0400, 0x7BFF, 0x1400, 0x7C00)
__TORCH_LIMITS_OF(c10::BFloat16, 0x0080, 0x7F7F, 0x3C00, 0x7F80)
} }
#endif

#ifdef __TORCH_TUPLE
// In a captured graph, the seed and the offset are read from memory at each replay.
namespace at {
struct PhiloxCudaState {
  union { size_t val; ptrdiff_t* ptr; } seed_, offset_;
  unsigned offset_intragraph_;
  bool captured_;
};
namespace cuda { namespace philox {
__device__ inline ::cuda::std::tuple<size_t, size_t> unpack(PhiloxCudaState state) {
  if (!state.captured_) return {state.seed_.val, state.offset_.val};
  return {size_t(*state.seed_.ptr), size_t(*state.offset_.ptr) + state.offset_intragraph_};
}
} }
}
#endif

#ifdef __TORCH_ATOMICS
// What the hardware cannot add atomically is added by a compare-and-swap on the word that holds it.
template <class T> __device__ T __torch_add_in_word(T* address, T value) {
  unsigned* word = (unsigned*)((size_t)address & ~(size_t)3);
  union { unsigned whole; T parts[4 / sizeof(T)]; } seen, wanted;
  const unsigned part = ((size_t)address & 3) / sizeof(T);
  unsigned assumed;
  seen.whole = *word;
  do {
    wanted.whole = assumed = seen.whole;
    wanted.parts[part] = wanted.parts[part] + value;
    seen.whole = atomicCAS(word, assumed, wanted.whole);
  } while (seen.whole != assumed);
  return seen.parts[part];
}
#define __TORCH_ADD(T) __device__ inline T atomicAdd(T* address, T value) { return __torch_add_in_word(address, value); }
__TORCH_ADD(bool) __TORCH_ADD(signed char) __TORCH_ADD(unsigned char) __TORCH_ADD(short)
#ifdef __TORCH_HALVES
__TORCH_ADD(c10::Half) __TORCH_ADD(c10::BFloat16)
#endif
__device__ inline ptrdiff_t atomicAdd(ptrdiff_t* address, ptrdiff_t value) {
  return atomicAdd((unsigned long long*)address, (unsigned long long)value);
}
template <class T, class V> __device__ T gpuAtomicAdd(T* address, V value) { return atomicAdd(address, T(value)); }
template <class T, class V> __device__ void gpuAtomicAddNoReturn(T* address, V value) { atomicAdd(address, T(value)); }
#endif

#ifdef __TORCH_WARPS
#define __TORCH_SHUFFLE(name, intrinsic) \
  template <class T> __device__ T name(T value, int lane, int width = 32, unsigned mask = ~0u) { \
    return intrinsic(mask, at::opmath_type<T>(value), lane, width); \
  }
__TORCH_SHUFFLE(WARP_SHFL, __shfl_sync) __TORCH_SHUFFLE(WARP_SHFL_XOR, __shfl_xor_sync)
__TORCH_SHUFFLE(WARP_SHFL_UP, __shfl_up_sync) __TORCH_SHUFFLE(WARP_SHFL_DOWN, __shfl_down_sync)
__device__ inline unsigned WARP_BALLOT(int predicate, unsigned mask = ~0u) { return __ballot_sync(mask, predicate); }
#endif
