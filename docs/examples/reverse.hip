// Reverses 64 numbers through LDS. The barrier between the store and the load is missing.
extern "C" __attribute__((global)) void reverse(int *data) {
  __attribute__((shared)) int tile[64];
  int i = __builtin_amdgcn_workitem_id_x();
  tile[i] = data[i];
  data[i] = tile[63 - i];
}
