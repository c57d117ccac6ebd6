! Array expressions and reductions.
program statistics
  implicit none
  real(8) :: x(2048), total
  integer :: i
  x = [(mod(i*37, 101)/8d0, i=1, size(x))]
  total = 0
  do i = 1, 40000
    x(mod(i, size(x)) + 1) = mod(i, 64)
    total = total + sum(x) + maxval(x) + dot_product(x, x)
  end do
  print '(f0.2)', total
end program
