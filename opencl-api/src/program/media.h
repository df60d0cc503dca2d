// cl_amd_media_ops and cl_amd_media_ops2. The device library defines them.
#pragma clang system_header
#define __CLR_PURE __attribute__((overloadable, const))
#define __CLR_THREE(result, name, first, rest) result __CLR_PURE name(first, rest, rest);
#define __CLR_MEDIA(u, i, f, l)                                                                 \
  __CLR_THREE(u, amd_bitalign, u, u) __CLR_THREE(u, amd_bytealign, u, u)                        \
  __CLR_THREE(u, amd_lerp, u, u) __CLR_THREE(u, amd_sad, u, u) __CLR_THREE(u, amd_sadhi, u, u)  \
  __CLR_THREE(u, amd_msad, u, u) __CLR_THREE(u, amd_sadd, u, u) __CLR_THREE(u, amd_sadw, u, u)  \
  __CLR_THREE(u, amd_bfe, u, u) __CLR_THREE(i, amd_bfe, i, u)                                   \
  __CLR_OF_THREE(u) __CLR_OF_THREE(i) __CLR_OF_THREE(f)                                         \
  u __CLR_PURE amd_bfm(u, u);                                                                   \
  l __CLR_PURE amd_qsad(l, u, l); l __CLR_PURE amd_mqsad(l, u, l);                              \
  f __CLR_PURE amd_unpack0(u); f __CLR_PURE amd_unpack1(u);                                     \
  f __CLR_PURE amd_unpack2(u); f __CLR_PURE amd_unpack3(u);
#define __CLR_OF_THREE(t) \
  __CLR_THREE(t, amd_min3, t, t) __CLR_THREE(t, amd_max3, t, t) __CLR_THREE(t, amd_median3, t, t)

__CLR_MEDIA(uint, int, float, ulong)
__CLR_MEDIA(uint2, int2, float2, ulong2)
__CLR_MEDIA(uint3, int3, float3, ulong3)
__CLR_MEDIA(uint4, int4, float4, ulong4)
__CLR_MEDIA(uint8, int8, float8, ulong8)
__CLR_MEDIA(uint16, int16, float16, ulong16)
uint __CLR_PURE amd_pack(float4);
uint __CLR_PURE amd_sad4(uint4, uint4, uint);
