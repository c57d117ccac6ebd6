program numbers
  implicit none
  complex :: z = (1.5, -2.0), table(3) = [(1, 2), (3, 4), (5, 6)]
  complex(8) :: w = (0.3d0, 4d0)
  integer :: n = 3
  print *, z + w, z - 1, z*z, z/w, w/w, -z, conjg(w), z == z, z /= w, abs(z), abs(w)
  print *, z**2, z**n, w**n, w**(-2_8), z**z, w**0.5d0, sqrt(z), exp(w), log(z), sin(z), tanh(w)
  print *, real(z), aimag(w), cmplx(w), cmplx(n, 2, 8), int(z), table%im, sum(table)
  z%im = 9
  table%re = 0
  print *, z, table, dot_product(table, table), product(table), scaled(w, z)
contains
  complex(8) function scaled(a, b)
    complex(8), value :: a
    complex, value :: b
    scaled = a*b
  end function
end program
