! Type-bound calls on a mixed collection: `fortlift run examples/shapes.f90`.
module geometry
  implicit none

  type, abstract :: shape
  contains
    procedure(measure), deferred :: area
    procedure :: describe
  end type

  abstract interface
    pure real function measure(self)
      import :: shape
      class(shape), intent(in) :: self
    end function
  end interface

  type, extends(shape) :: circle
    real :: radius
  contains
    procedure :: area => circle_area
  end type

  type, extends(shape) :: rectangle
    real :: sides(2)
  contains
    procedure :: area => rectangle_area
  end type

  type :: slot
    class(shape), allocatable :: item
  end type

contains

  pure real function circle_area(self)
    class(circle), intent(in) :: self
    circle_area = acos(-1.0)*self%radius**2
  end function

  pure real function rectangle_area(self)
    class(rectangle), intent(in) :: self
    rectangle_area = product(self%sides)
  end function

  function describe(self) result(text)
    class(shape), intent(in) :: self
    character(:), allocatable :: text
    select type (self)
    type is (circle)
      text = 'a circle'
    class default
      text = 'a polygon'
    end select
  end function
end module

program shapes
  use geometry
  implicit none
  type(slot) :: drawing(2)
  integer :: i

  drawing(1)%item = circle(1.5)
  drawing(2)%item = rectangle([2.0, 3.5])
  do i = 1, size(drawing)
    print '(a, " of area ", f0.3)', drawing(i)%item%describe(), drawing(i)%item%area()
  end do
end program
