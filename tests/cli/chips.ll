; Uses what the chips pass or keep in different ways: the stack, a callee's ids, preloaded arguments, barriers and fences.
target triple = "amdgcn-amd-amdhsa"

@shared = internal addrspace(3) global [128 x i32] poison

define internal i32 @pick(i32 %index, i32 %value) noinline {
  %table = alloca [4 x i32], align 16, addrspace(5)
  %group = call i32 @llvm.amdgcn.workgroup.id.y()
  store volatile <4 x i32> <i32 1, i32 2, i32 3, i32 4>, ptr addrspace(5) %table
  store volatile i32 %group, ptr addrspace(5) %table
  %low = and i32 %index, 3
  %at = getelementptr i32, ptr addrspace(5) %table, i32 %low
  %found = load volatile i32, ptr addrspace(5) %at
  %sum = add i32 %found, %value
  ret i32 %sum
}

define amdgpu_kernel void @exchange(ptr addrspace(1) inreg noalias %out, i16 inreg %small) #0 !reqd_work_group_size !0 {
  %own = alloca i32, addrspace(5)
  %id = call i32 @llvm.amdgcn.workitem.id.x()
  %group = call i32 @llvm.amdgcn.workgroup.id.x()
  store volatile i32 %group, ptr addrspace(5) %own
  %wide = sext i16 %small to i32
  %picked = call i32 @pick(i32 %id, i32 %wide)
  %mine = getelementptr i32, ptr addrspace(3) @shared, i32 %id
  store i32 %picked, ptr addrspace(3) %mine
  fence release
  call void @llvm.amdgcn.s.barrier()
  fence syncscope("agent") acquire
  %other = xor i32 %id, 65
  %theirs = getelementptr i32, ptr addrspace(3) @shared, i32 %other
  %got = load i32, ptr addrspace(3) %theirs
  %kept = load volatile i32, ptr addrspace(5) %own
  %result = xor i32 %got, %kept
  %to = getelementptr i32, ptr addrspace(1) %out, i32 %id
  store i32 %result, ptr addrspace(1) %to
  ret void
}

attributes #0 = { "amdgpu-flat-work-group-size"="128,128" }
!0 = !{i32 128, i32 1, i32 1}
