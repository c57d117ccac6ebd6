! Waves on a staggered grid, in array statements on allocatable arrays.
program shallow_water
  implicit none
  real, allocatable :: h(:, :), u(:, :), v(:, :), flux(:, :)
  integer :: n, i, j, step
  n = 160 + command_argument_count()
  allocate (h(n, n), u(0:n, n), v(n, 0:n))
  forall (i = 1:n, j = 1:n) h(i, j) = 1 + 1/(10 + real((i - n/3)**2 + (j - n/2)**2))
  u = 0
  v = 0
  do step = 1, 5000
    u(1:n - 1, :) = 0.999*u(1:n - 1, :) - 0.1*(h(2:, :) - h(:n - 1, :))
    v(:, 1:n - 1) = 0.999*v(:, 1:n - 1) - 0.1*(h(:, 2:) - h(:, :n - 1))
    flux = u(1:, :) - u(:n - 1, :) + v(:, 1:) - v(:, :n - 1)
    h = h - 0.1*h*flux
    if (mod(step, 1000) == 0) print *, maxval(abs(flux)), minval(h)
  end do
end program
