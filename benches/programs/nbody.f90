! Scalar arithmetic on derived types.
program nbody
  implicit none
  type body
    real(8) :: x, y, z, u = 0, v = 0, w = 0
  end type
  type(body) :: b(200)
  real(8) :: dx, dy, dz, pull
  integer :: i, j, step
  b = [(body(sin(1d0*i), cos(2d0*i), i/100d0), i=1, size(b))]
  do step = 1, 1500
    do i = 1, size(b)
      do j = 1, size(b)
        dx = b(j)%x - b(i)%x; dy = b(j)%y - b(i)%y; dz = b(j)%z - b(i)%z
        pull = 1d-5/sqrt(dx**2 + dy**2 + dz**2 + 1d-2)**3
        b(i)%u = b(i)%u + dx*pull; b(i)%v = b(i)%v + dy*pull; b(i)%w = b(i)%w + dz*pull
      end do
    end do
    b%x = b%x + b%u/100; b%y = b%y + b%v/100; b%z = b%z + b%w/100
  end do
  print '(f12.6)', b(1)%x
end program
