program wide
  implicit none
  integer(16) :: a = 123456789012345678901234567890_16, b = -98765432109876_16, table(3)
  real(8) :: x = -1d30
  data table/1_16, -2_16, 170141183460469231731687303715884105727_16/
  print *, a + b, a - b, b*b, a/b, mod(a, b), modulo(a, b), -a, abs(b), max(a, b), a > b
  print *, real(a), real(b, 8), int(x, 16), int(real(x), 16), int(b, 4), 3_16**70
  print *, ishft(a, 20), shifta(b, 70), popcnt(a), leadz(a), trailz(a), table, sum(table(:2))
  print *, twice(1, 2, 3, 4, 5, a, 6)
contains
  integer(16) function twice(p, q, r, s, t, n, u)
    integer, value :: p, q, r, s, t, u
    integer(16), value :: n
    twice = 2*n + p + q + r + s + t + u
  end function
end program
