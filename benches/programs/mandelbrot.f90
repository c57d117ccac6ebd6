! COMPLEX arithmetic, and a loop that leaves early.
program mandelbrot
  implicit none
  complex(8) :: c, z
  integer :: i, j, k, total
  total = 0
  do j = 1, 1000
    do i = 1, 1000
      c = cmplx(i/400d0 - 2, j/500d0 - 1, 8)
      z = 0
      do k = 1, 200
        z = z*z + c
        if (z%re**2 + z%im**2 > 4) exit
      end do
      total = total + k
    end do
  end do
  print *, total
end program
