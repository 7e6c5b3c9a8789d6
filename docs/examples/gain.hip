// Adjusts a gain, gives it the sign of a reference, and scales each sample by it. LLVM 22.1.8 miscompiles this.
// It calls clang's builtins in place of HIP's threadIdx and copysign, so that it compiles without ROCm.
extern "C" __attribute__((global)) void apply_gain(_Float16 *samples, _Float16 gain, _Float16 reference) {
  if (gain > 2)
    gain = 3 / gain;
  else
    gain += 1;
  samples[__builtin_amdgcn_workitem_id_x()] *= __builtin_copysignf16(gain, reference);
}
