! Callers of procedures that have a host link. They know only the plain address.
integer(8) function apply(f, x)
  integer(8), external :: f
  integer(8) :: x
  apply = f(x)
end

! The link comes after a full set of registers, and before the hidden lengths.
real(8) function crowded(f)
  interface
    real(8) function f(a, s, b, c, d, e, g, t, x1, x2, x3, x4, x5, x6, x7, x8, x9)
      integer(8), value :: a, b, c, d, e, g
      character(*) :: s, t
      real(8), value :: x1, x2, x3, x4, x5, x6, x7, x8, x9
    end
  end interface
  crowded = f(1_8, 'abc', 2_8, 3_8, 4_8, 5_8, 6_8, 'defgh', &
              1d0, 2d0, 3d0, 4d0, 5d0, 6d0, 7d0, 8d0, 9d0)
end

! The length of the result arrives with the address.
subroutine bracket(f, text)
  character(*), external :: f
  character(12) :: text
  text = '[' // f() // ']'
end
