define i32 @halve(i32 %x) {
  %half = ashr i32 %x, 1
  ret i32 %half
}
