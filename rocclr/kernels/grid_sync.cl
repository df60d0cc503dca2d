// Goes before each cooperative launch. `SyncRecord` in src/program/cooperative.rs mirrors the record.

typedef struct {
  unsigned long words[5];
  unsigned long groups;
} Record;

// The record is in VRAM, which the CPU may be unable to write.
kernel void prepare_grid_sync(global Record* place, Record record) {
  *place = record;
// On these processors the device library's grid sync uses the global wave sync unit. Others have none.
#if (defined(__GFX9__) && !defined(__gfx942__) && !defined(__gfx950__)) || defined(__GFX10__)
  __builtin_amdgcn_ds_gws_init((unsigned int)record.groups - 1, 0);
#endif
}
