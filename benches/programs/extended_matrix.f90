! REAL(10) arrays, whose loads and stores cost more than all else.
program extended_matrix
  implicit none
  integer, parameter :: n = 120
  real(10) :: a(n, n), b(n, n), c(n, n)
  integer :: i, j, k, round
  do concurrent (i=1:n, j=1:n)
    a(i, j) = 1.0_10/(i + j)
    b(i, j) = i - j
  end do
  c = 0
  do round = 1, 30
    do j = 1, n
      do k = 1, n
        do i = 1, n
          c(i, j) = c(i, j) + a(i, k)*b(k, j)
        end do
      end do
    end do
  end do
  print *, c(5, 7)
end program
