! Automatic arrays in a procedure that does little else.
program automatic
  implicit none
  real(8) :: total
  integer :: i
  total = 0
  do i = 1, 40000000
    total = total + ends(100 + mod(i, 900))
  end do
  print *, total
contains
  real(8) function ends(n)
    integer, intent(in) :: n
    real(8) :: work(n), more(2*n)
    work(1) = n
    work(n) = 1
    more(n) = 2
    ends = work(1) + work(n)*more(n)
  end function
end program
