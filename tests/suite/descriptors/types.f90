module types
  type b
    integer(2) :: k
    complex(4) :: z(3)
  end type
  type t
    integer(4) :: i
    type(b) :: b
    character(5) :: c
    real(8) :: r(-1:1)
  end type
  type, extends(t) :: u
    complex(8) :: w
  end type
end
