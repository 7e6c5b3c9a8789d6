; Shaders that use each wave mode. `shaders.rs` follows them through llc.
target triple = "amdgcn--amdpal"

define amdgpu_ps void @kill(float %x, float %y) {
  %keep = fcmp ogt float %x, 0.5
  call void @llvm.amdgcn.kill(i1 %keep)
  call void @llvm.amdgcn.exp.f32(i32 0, i32 1, float %y, float poison, float poison, float poison, i1 true, i1 true)
  ret void
}

define amdgpu_ps float @kill_in_branch(float %x, i32 %a, i32 %b) {
entry:
  %odd = trunc i32 %a to i1
  br i1 %odd, label %test, label %end
test:
  %keep = icmp ult i32 %a, %b
  call void @llvm.amdgcn.kill(i1 %keep)
  %double = fadd float %x, %x
  br label %end
end:
  %result = phi float [ %x, %entry ], [ %double, %test ]
  ret float %result
}

define amdgpu_ps void @kill_in_loop(float %x, i32 %a, i32 %b) {
entry:
  %trips = and i32 %a, 3
  %fatal = and i32 %b, 7
  br label %loop
loop:
  %trip = phi i32 [ 0, %entry ], [ %next, %loop ]
  %keep = icmp ne i32 %trip, %fatal
  call void @llvm.amdgcn.kill(i1 %keep)
  %next = add i32 %trip, 1
  %again = icmp ult i32 %trip, %trips
  br i1 %again, label %loop, label %end
end:
  call void @llvm.amdgcn.exp.f32(i32 0, i32 1, float %x, float poison, float poison, float poison, i1 true, i1 true)
  ret void
}

define amdgpu_ps void @dependent_samples(<8 x i32> inreg %image, <4 x i32> inreg %sampler, float %x) {
  %u = fmul float %x, 3.0
  %first = call float @llvm.amdgcn.image.sample.1d.f32.f32(i32 1, float %u, <8 x i32> %image, <4 x i32> %sampler, i1 false, i32 0, i32 0)
  %v = fadd float %first, %x
  %second = call float @llvm.amdgcn.image.sample.1d.f32.f32(i32 1, float %v, <8 x i32> %image, <4 x i32> %sampler, i1 false, i32 0, i32 0)
  call void @llvm.amdgcn.exp.f32(i32 0, i32 1, float %second, float poison, float poison, float poison, i1 true, i1 true)
  ret void
}

define amdgpu_ps void @demote(<8 x i32> inreg %image, <4 x i32> inreg %sampler, float %x, i32 %a) {
  %keep = trunc i32 %a to i1
  call void @llvm.amdgcn.wqm.demote(i1 %keep)
  %u = fmul float %x, 3.0
  %texel = call float @llvm.amdgcn.image.sample.1d.f32.f32(i32 1, float %u, <8 x i32> %image, <4 x i32> %sampler, i1 false, i32 0, i32 0)
  call void @llvm.amdgcn.exp.f32(i32 0, i32 1, float %texel, float poison, float poison, float poison, i1 true, i1 true)
  ret void
}

define amdgpu_ps float @demote_in_branch(<8 x i32> inreg %image, <4 x i32> inreg %sampler, float %x, i32 %a) {
entry:
  %odd = trunc i32 %a to i1
  br i1 %odd, label %demote, label %end
demote:
  call void @llvm.amdgcn.wqm.demote(i1 false)
  br label %end
end:
  %live = call i1 @llvm.amdgcn.live.mask()
  %u = select i1 %live, float %x, float 2.0
  %texel = call float @llvm.amdgcn.image.sample.1d.f32.f32(i32 1, float %u, <8 x i32> %image, <4 x i32> %sampler, i1 false, i32 0, i32 0)
  ret float %texel
}

define amdgpu_ps float @store_between_samples(<8 x i32> inreg %image, <4 x i32> inreg %sampler, float %x, i32 %at) {
  %first = call float @llvm.amdgcn.image.sample.1d.f32.f32(i32 1, float %x, <8 x i32> %image, <4 x i32> %sampler, i1 false, i32 0, i32 0)
  call void @llvm.amdgcn.image.store.1d.f32.i32(float %first, i32 1, i32 %at, <8 x i32> %image, i32 0, i32 0)
  %u = fadd float %first, %x
  %second = call float @llvm.amdgcn.image.sample.1d.f32.f32(i32 1, float %u, <8 x i32> %image, <4 x i32> %sampler, i1 false, i32 0, i32 0)
  ret float %second
}

define amdgpu_ps float @sample_in_loop(<8 x i32> inreg %image, <4 x i32> inreg %sampler, i32 inreg %count, float %x) {
entry:
  %trips = and i32 %count, 3
  br label %loop
loop:
  %trip = phi i32 [ 0, %entry ], [ %next, %loop ]
  %u = phi float [ %x, %entry ], [ %texel, %loop ]
  %texel = call float @llvm.amdgcn.image.sample.1d.f32.f32(i32 1, float %u, <8 x i32> %image, <4 x i32> %sampler, i1 false, i32 0, i32 0)
  %next = add i32 %trip, 1
  %again = icmp ult i32 %trip, %trips
  br i1 %again, label %loop, label %end
end:
  ret float %texel
}

define amdgpu_ps float @derivative(i32 %a) {
  %own = mul i32 %a, 3
  %right = call i32 @llvm.amdgcn.mov.dpp.i32(i32 %own, i32 245, i32 15, i32 15, i1 true)
  %step = sub i32 %right, %own
  %kept = call i32 @llvm.amdgcn.wqm.i32(i32 %step)
  %result = bitcast i32 %kept to float
  ret float %result
}

; Nothing says whether helper threads take part in this ballot.
define amdgpu_ps float @ballot_after_sample(<8 x i32> inreg %image, <4 x i32> inreg %sampler, float %x) {
  %texel = call float @llvm.amdgcn.image.sample.1d.f32.f32(i32 1, float %x, <8 x i32> %image, <4 x i32> %sampler, i1 false, i32 0, i32 0)
  %bright = fcmp ogt float %texel, 0.5
  %votes = call i32 @llvm.amdgcn.ballot.i32(i1 %bright)
  %result = uitofp i32 %votes to float
  ret float %result
}

define amdgpu_ps void @interpolate(i32 inreg %primitive, float %i, float %j) {
  %p = call float @llvm.amdgcn.lds.param.load(i32 0, i32 1, i32 %primitive)
  %half = call float @llvm.amdgcn.interp.inreg.p10(float %p, float %i, float %p)
  %value = call float @llvm.amdgcn.interp.inreg.p2(float %p, float %j, float %half)
  call void @llvm.amdgcn.exp.f32(i32 0, i32 1, float %value, float poison, float poison, float poison, i1 true, i1 true)
  ret void
}

define amdgpu_ps float @strict_quads(i32 inreg %seed) {
  %thread = call i32 @llvm.amdgcn.mbcnt.lo(i32 -1, i32 %seed)
  %other = call i32 @llvm.amdgcn.mov.dpp.i32(i32 %thread, i32 27, i32 15, i32 15, i1 true)
  %kept = call i32 @llvm.amdgcn.strict.wqm.i32(i32 %other)
  %result = bitcast i32 %kept to float
  ret float %result
}

define amdgpu_cs float @whole_wave_in_branch(i32 %a, i32 %b) {
entry:
  %odd = trunc i32 %b to i1
  br i1 %odd, label %scan, label %end
scan:
  %own = mul i32 %a, 3
  %all = call i32 @llvm.amdgcn.set.inactive.i32(i32 %own, i32 7)
  %left = call i32 @llvm.amdgcn.update.dpp.i32(i32 7, i32 %all, i32 273, i32 15, i32 15, i1 false)
  %pair = add i32 %all, %left
  %far = call i32 @llvm.amdgcn.update.dpp.i32(i32 7, i32 %pair, i32 274, i32 15, i32 15, i1 false)
  %sum = call i32 @llvm.amdgcn.strict.wwm.i32(i32 %far)
  br label %end
end:
  %bits = phi i32 [ %a, %entry ], [ %sum, %scan ]
  %result = bitcast i32 %bits to float
  ret float %result
}

define amdgpu_gs float @threads_from_argument(i32 inreg %counts, float %x) {
  call void @llvm.amdgcn.init.exec.from.input(i32 %counts, i32 8)
  %result = fadd float %x, 1.0
  ret float %result
}

define amdgpu_ps float @merged_loads(<8 x i32> inreg %image, i32 %at) {
  %red = call float @llvm.amdgcn.image.load.1d.f32.i32(i32 1, i32 %at, <8 x i32> %image, i32 0, i32 0)
  %blue = call float @llvm.amdgcn.image.load.1d.f32.i32(i32 4, i32 %at, <8 x i32> %image, i32 0, i32 0)
  %result = fsub float %red, %blue
  ret float %result
}

define i32 @kill_in_callee(i32 %a) {
  %keep = icmp slt i32 %a, 5
  call void @llvm.amdgcn.kill(i1 %keep)
  %result = mul i32 %a, %a
  ret i32 %result
}
