! A large local array in a procedure that uses little of it.
program frames
  implicit none
  integer :: i
  integer(8) :: total
  total = 0
  do i = 1, 40000000
    total = total + ends(mod(i, 100) + 1)
  end do
  print *, total
contains
  integer function ends(n)
    integer, intent(in) :: n
    integer :: work(50000)
    work(1) = 1
    work(n) = n
    ends = work(1) + work(n)
  end function
end program
