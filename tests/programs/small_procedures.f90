! With -O these are inlined, and each must still reach its own globals.
module counters
  implicit none
  integer :: first = 1, second = 20
contains
  integer function bumped()
    second = second + first
    bumped = second
  end function
  subroutine greet(n)
    integer, value :: n
    n = n + 1
    print *, 'hello', n
  end subroutine
  subroutine finish()
    stop 3
  end subroutine
end module

program small
  use counters
  integer :: i
  print *, 'before', first
  do i = 1, 3
    call greet(bumped())
  end do
  call finish()
end program
