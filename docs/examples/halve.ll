define i32 @halve(i32 %x) {
  %half = sdiv i32 %x, 2
  ret i32 %half
}
