! SELECT CASE in a hot loop.
program interpreter
  implicit none
  integer :: code(0:15), i, x
  code = [(mod(7*i, 16), i=0, 15)]
  x = 1
  do i = 1, 50000000
    select case (code(iand(i, 15)))
    case (0); x = x + 1
    case (1); x = x - 3
    case (2); x = ieor(x, 5)
    case (3); x = iand(x, 65535)
    case (4:6); x = x + 7
    case (7); x = -x
    case (8); x = x/2
    case (9); x = ior(x, 9)
    case (10); x = x + 2
    case (11, 13); x = x - 1
    case (12); x = ieor(x, i)
    case default; x = x + 4
    end select
  end do
  print *, x
end program
