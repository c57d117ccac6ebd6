module parent
  implicit none
  interface
    module subroutine report(x)
      integer :: x
    end subroutine
  end interface
end module

submodule(parent) child
contains
  module procedure report
    call apply(crowded)
  contains
    ! The host link comes after arguments that have already used up the registers.
    subroutine crowded(a, b, c, d, e, f, g, z, s)
      real :: a, b, c, d, e, f, g
      complex(8), value :: z
      character(*) :: s
      print *, x, a, b, c, d, e, f, g, z, s
    end subroutine
  end procedure
  subroutine apply(p)
    interface
      subroutine p(a, b, c, d, e, f, g, z, s)
        real :: a, b, c, d, e, f, g
        complex(8), value :: z
        character(*) :: s
      end subroutine
    end interface
    call p(1., 2., 3., 4., 5., 6., 7., (8d0, 9d0), 'last')
  end subroutine
end submodule

program submodules
  use parent
  call report(3)
end program
