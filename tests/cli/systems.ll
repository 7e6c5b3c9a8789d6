define amdgpu_ps void @textured(<8 x i32> inreg %image, <4 x i32> inreg %sampler, i32 inreg %primitive, float %i) {
  %parameter = call float @llvm.amdgcn.lds.param.load(i32 0, i32 0, i32 %primitive)
  %u = call float @llvm.amdgcn.interp.inreg.p10(float %parameter, float %i, float %parameter)
  %red = call float @llvm.amdgcn.image.sample.1d.f32.f32(i32 1, float %u, <8 x i32> %image, <4 x i32> %sampler, i1 false, i32 0, i32 0)
  call void @llvm.amdgcn.exp.f32(i32 0, i32 1, float %red, float poison, float poison, float poison, i1 true, i1 true)
  ret void
}

define amdgpu_ps void @kill(ptr addrspace(1) inreg %out, i32 %x) {
  %lives = icmp sgt i32 %x, 3
  call void @llvm.amdgcn.kill(i1 %lives)
  %thread = call i32 @llvm.amdgcn.mbcnt.lo(i32 -1, i32 0)
  %slot = getelementptr i32, ptr addrspace(1) %out, i32 %thread
  store i32 %x, ptr addrspace(1) %slot
  ret void
}

define amdgpu_gfx i32 @whole_wave(i32 %x) {
  %all = call i32 @llvm.amdgcn.set.inactive.i32(i32 %x, i32 0)
  %other = call i32 @llvm.amdgcn.mov.dpp8.i32(i32 %all, i32 342391)
  %sum = add i32 %all, %other
  %result = call i32 @llvm.amdgcn.strict.wwm.i32(i32 %sum)
  ret i32 %result
}

define amdgpu_gfx i64 @reduce(i64 %x) {
  %least = call i64 @llvm.amdgcn.wave.reduce.umin.i64(i64 %x, i32 0)
  ret i64 %least
}

define amdgpu_kernel void @assembly(ptr addrspace(1) %out, i32 %x) {
  %y = call i32 asm "v_add_nc_u32 $0, $2, $1", "=v,v,I"(i32 %x, i32 42)
  store i32 %y, ptr addrspace(1) %out
  ret void
}
