program results
  implicit none
  type bounded
    integer :: v(5:7) = [1, 2, 3]
  end type
  type, extends(bounded) :: tagged
    character(:), allocatable :: tag
  end type
  type(bounded) :: a, b
  class(bounded), allocatable :: some
  class(*), allocatable :: anything(:, :)
  b%v = added(a%v, b%v)
  some = made()
  anything = grid(2)
  print *, b%v, some%v, same_type_as(some, tagged()), shape(anything), words(2), pair()
contains
  elemental integer function added(x, y)
    integer, intent(in) :: x, y
    added = x + y
  end function
  function made()
    class(bounded), allocatable :: made
    made = tagged([7, 8, 9], 'tag')
  end function
  function grid(n)
    integer :: n
    class(*), allocatable :: grid(:, :)
    allocate (grid(n, 3), source=1.5)
  end function
  function words(n)
    integer :: n
    character(n) :: words(n + 1)
    words = 'abc'
    if (n > 1) return
    words = 'xyz'
  end function
  function pair()
    type(bounded) :: pair(2)
    pair(2)%v = 0
  end function
end program
