; A gain that is the same for the whole wave is boosted or trimmed, and then takes the sign of a
; reference. llc 22.1.8 compiles this for gfx1100 to code that neither adds nor multiplies.
define amdgpu_kernel void @signed_gain(ptr addrspace(1) %in, ptr addrspace(1) %out) {
entry:
  %gain = load half, ptr addrspace(1) %in, align 4
  %next = getelementptr i8, ptr addrspace(1) %in, i32 4
  %reference = load half, ptr addrspace(1) %next, align 4
  %is_low = fcmp olt half %gain, 2.0
  br i1 %is_low, label %boost, label %trim
boost:
  %boosted = fadd half %gain, 1.5
  br label %done
trim:
  %trimmed = fmul half %gain, 0.375
  br label %done
done:
  %magnitude = phi half [ %boosted, %boost ], [ %trimmed, %trim ]
  %result = call half @llvm.copysign.f16(half %magnitude, half %reference)
  store half %result, ptr addrspace(1) %out, align 4
  ret void
}
