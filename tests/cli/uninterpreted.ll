; Calls whose meaning mirlane lacks. The name of each function starts with the generation that it is for.
target triple = "amdgcn-amd-amdpal"

define amdgpu_ps float @gfx11_interpolate(float %i, float %j, i32 inreg %primitive) {
  %p = call float @llvm.amdgcn.lds.param.load(i32 1, i32 2, i32 %primitive)
  %first = call float @llvm.amdgcn.interp.inreg.p10(float %p, float %i, float %p)
  %negated = fneg float %j
  %second = call float @llvm.amdgcn.interp.inreg.p2(float %p, float %negated, float %first)
  ret float %second
}

define amdgpu_ps half @gfx11_interpolate_high_half(float %i, float %j, i32 inreg %primitive) {
  %p = call float @llvm.amdgcn.lds.param.load(i32 1, i32 2, i32 %primitive)
  %first = call float @llvm.amdgcn.interp.p10.rtz.f16(float %p, float %i, float %p, i1 true)
  %second = call half @llvm.amdgcn.interp.p2.rtz.f16(float %p, float %j, float %first, i1 true)
  ret half %second
}

define amdgpu_ps void @gfx10_interpolate(float %i, float %j, i32 inreg %primitive) {
  %first = call float @llvm.amdgcn.interp.p1.f16(float %i, i32 1, i32 2, i1 true, i32 %primitive)
  %second = call half @llvm.amdgcn.interp.p2.f16(float %first, float %j, i32 1, i32 2, i1 true, i32 %primitive)
  %wide = fpext half %second to float
  call void @llvm.amdgcn.exp.f32(i32 0, i32 3, float %wide, float %i, float poison, float poison, i1 true, i1 true)
  ret void
}

define amdgpu_ps void @gfx10_export_halves(<2 x half> %a, <2 x half> %b) {
  call void @llvm.amdgcn.exp.compr.v2f16(i32 0, i32 15, <2 x half> %a, <2 x half> %b, i1 true, i1 true)
  ret void
}

define amdgpu_vs void @gfx11_export_row(float %a, float %b, i32 inreg %row) {
  call void @llvm.amdgcn.exp.row.f32(i32 12, i32 3, float %a, float %b, float poison, float poison, i1 true, i32 %row)
  ret void
}

define amdgpu_cs void @gfx11_counters(i32 %value, ptr addrspace(1) inreg %out) {
  call void @llvm.amdgcn.ds.gws.init(i32 %value, i32 7)
  %old = call i32 @llvm.amdgcn.ds.add.gs.reg.rtn.i32(i32 %value, i32 16)
  %id = call i32 @llvm.amdgcn.mbcnt.lo(i32 -1, i32 0)
  %own = getelementptr i32, ptr addrspace(1) %out, i32 %id
  store i32 %old, ptr addrspace(1) %own
  ret void
}

define amdgpu_ps <4 x float> @any_format(<4 x i32> inreg %buffer, i32 %index, i32 %offset, i32 inreg %base) {
  %far = add i32 %offset, 5000
  %v = call <4 x float> @llvm.amdgcn.struct.buffer.load.format.v4f32(<4 x i32> %buffer, i32 %index, i32 %far, i32 %base, i32 3)
  call void @llvm.amdgcn.raw.tbuffer.store.v4f32(<4 x float> %v, <4 x i32> %buffer, i32 %offset, i32 7, i32 22, i32 2)
  ret <4 x float> %v
}

define amdgpu_ps float @gfx11_sample_with_status(<8 x i32> inreg %image, <4 x i32> inreg %sampler, float %u, float %v) {
  %both = call { <4 x float>, i32 } @llvm.amdgcn.image.sample.2d.sl_v4f32i32s.f32(i32 15, float %u, float %v, <8 x i32> %image, <4 x i32> %sampler, i1 true, i32 1, i32 2)
  %texel = extractvalue { <4 x float>, i32 } %both, 0
  %blue = extractelement <4 x float> %texel, i32 2
  %status = extractvalue { <4 x float>, i32 } %both, 1
  %bits = bitcast i32 %status to float
  %difference = fsub float %blue, %bits
  ret float %difference
}

define amdgpu_ps <4 x half> @any_load_halves(<8 x i32> inreg %image, i16 %x, i16 %layer) {
  %v = call <4 x half> @llvm.amdgcn.image.load.1darray.v4f16.i16(i32 5, i16 %x, i16 %layer, <8 x i32> %image, i32 0, i32 1)
  ret <4 x half> %v
}

define amdgpu_ps float @any_image_atomic(<8 x i32> inreg %image, i32 %new, i32 %expected, i32 %x) {
  %old = call i32 @llvm.amdgcn.image.atomic.cmpswap.1d.i32.i32(i32 %new, i32 %expected, i32 %x, <8 x i32> %image, i32 0, i32 2)
  %bits = bitcast i32 %old to float
  ret float %bits
}

define i32 @any_assembly(i32 %a) {
  %v = call i32 asm "v_mad_u32_u24 $0, $1, $2, $3", "=v,v,i,n"(i32 %a, i32 5, i32 9)
  ret i32 %v
}
