! Local arrays of more than a page, beside automatic ones, in recursion and as a function's result.
program large_locals
  implicit none
  integer :: i, total
  total = 0
  do i = 1, 1000
    total = total + nested(3, i)
  end do
  print *, total, sum(ramp(2))
contains
  recursive integer function nested(depth, n) result(r)
    integer, intent(in) :: depth, n
    integer :: first(1025), varying(n)
    character(5000) :: text
    first = depth
    varying = n
    text = achar(64 + depth)
    r = 0
    block
      integer :: inner(2000), more(n)
      inner = -1
      more = -2
      if (depth > 0) r = nested(depth - 1, n) + inner(2000) + more(n)
    end block
    r = r + first(1025) + varying(1) + iachar(text(:1)) + len_trim(text)
  end function
  function ramp(step)
    integer, intent(in) :: step
    integer :: ramp(3000), j, spare(3000)
    spare = step
    ramp = [(j*spare(j), j=1, size(ramp))]
  end function
end program
