! Reductions whose results depend on the order of their terms, bit for bit.
program rounding
  implicit none
  real(8) :: x(7, 11, 13), y(1001), big, zero
  real :: u(1001), v(1001)
  complex(8) :: z(1001)
  integer :: i, n
  y = [(sin(1d0*i)*10d0**mod(i*7, 23), i=1, size(y))]
  x = reshape(y, shape(x))
  u = real(y)
  v = [(cos(1.0*i), i=1, size(v))]
  z = cmplx(y, v, 8)
  do n = 0, size(y), 77
    print '(*(z17))', sum(y(:n)), sum(u(:n)), sum(y(n:1:-3)), sum(y(:n), v(:n) > 0), sum(z(:n))
    print '(*(z17))', dot_product(y(:n), y(n:1:-1)), dot_product(u(:n), v(:n)), dot_product(u(:n), y(:n))
    print '(*(z17))', norm2(y(:n)), norm2(v(:n)), product(1 + v(:n)/9), dot_product(z(:n), z(n:1:-1))
  end do
  print '(*(z17))', sum(x), sum(x(::2, 11:1:-1, 3:)), sum(x(:, 2:1, :)), sum(x(3, :, :))
  big = huge(big)
  zero = 0
  y(:64) = [(big, -big, i=1, 32)]
  print *, sum(y(:64)), sum([1/zero, -1/zero])
  print *, sum([-zero]), dot_product([-zero], [1d0])
end program
