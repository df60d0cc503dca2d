// Readies the global wave sync unit for a cooperative launch, on the processors whose grid sync uses it.

#if (defined(__GFX9__) && !defined(__gfx942__) && !defined(__gfx950__)) || defined(__GFX10__)
kernel void expect_groups(unsigned int count) { __builtin_amdgcn_ds_gws_init(count - 1, 0); }
#else
kernel void expect_groups(unsigned int count) {}
#endif
