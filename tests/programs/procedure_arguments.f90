program procedures
  implicit none
  abstract interface
    real function unary(x)
      real, intent(in) :: x
    end function
  end interface
  type holder
    procedure(unary), pointer, nopass :: f => null()
  end type
  intrinsic :: sqrt
  procedure(unary), pointer :: p
  type(holder) :: h
  character(5), external :: greeting
  p => sqrt
  print *, associated(h%f), p(4.0), apply(sqrt, 9.0)
  h%f => p
  print *, associated(h%f, p), h%f(16.0)
  call nest(3, p)
  call speak(greeting)
  call hosted('host')
contains
  real function apply(f, x)
    procedure(unary) :: f
    real :: x
    apply = f(x)
  end function
end program

! Each level passes down a procedure that is bound to that level's variables.
recursive subroutine nest(level, outer)
  integer :: level
  real, external :: outer
  real :: own(level)
  own = level
  if (level > 0) call nest(level - 1, inner)
  print *, level, outer(1.0)
contains
  real function inner(x)
    real, intent(in) :: x
    inner = sum(own) + outer(x)
  end function
end subroutine

character(*) function greeting(name)
  character(*) :: name
  greeting = 'hi '//name
end function

subroutine speak(f)
  character(*), external :: f
  print *, f('you')
end subroutine

subroutine hosted(text)
  character(*) :: text
  call speak(mixed)
contains
  character(7) function mixed(name)
    character(*) :: name
    mixed = text//name
  end function
end subroutine
