program integers
  implicit none
  integer(1) :: a = -100
  integer(2) :: b = 3000
  integer :: c = -17, d = 5, k
  integer(8) :: e = 123456789012_8
  print *, a/7_1, b*2_2, c/d, mod(c, d), modulo(c, d), abs(c), sign(d, c), dim(d, c), e/c
  print *, max(c, d, 2), min(c, d), int(a, 8), int(e, 2), c**3, 2**d, 2**(-d), (-1)**c, e**0
  print *, iand(c, d), ior(c, d), ieor(c, d), not(c), popcnt(c), poppar(c), leadz(d), trailz(e)
  do k = 0, 32, 8
    print *, ishft(c, k), ishft(c, -k), shifta(c, k), shiftl(c, k), maskl(k), maskr(k)
  end do
  print *, ishftc(c, 3, 8), ibits(c, 2, 7), ibset(d, 4), ibclr(c, 0), btest(a, 7), leadz(a), trailz(b)
  print *, dshiftl(c, d, 4), merge_bits(c, d, 255), bge(c, d), blt(a, 1_1)
  call mvbits(c, 0, 8, d, 8)
  print *, d, a**1_1, b**0_2
end program
