! A radix-2 Fourier transform in place, forwards and back.
program butterflies
  implicit none
  integer, parameter :: n = 4096
  complex(8) :: x(0:n - 1), roots(n - 1)
  integer :: i, half
  half = 1
  do while (half < n)
    roots(half:2*half - 1) = [(exp(cmplx(0, -acos(-1d0)*i/half, 8)), i = 0, half - 1)]
    half = 2*half
  end do
  x = [(cmplx(mod(i, 17), mod(i, 5), 8), i = 0, n - 1)]
  do i = 1, 4000
    call transform(x, roots)
    x = conjg(x)/64
  end do
  print *, x(1), x(n/3)
contains
  subroutine transform(x, roots)
    complex(8), intent(inout) :: x(0:)
    complex(8), intent(in) :: roots(:)
    complex(8) :: t
    integer :: i, j, bit, half, start
    j = 0
    do i = 1, size(x) - 1
      bit = size(x)/2
      do while (iand(j, bit) /= 0)
        j = ieor(j, bit)
        bit = bit/2
      end do
      j = ior(j, bit)
      if (i < j) then
        t = x(i)
        x(i) = x(j)
        x(j) = t
      end if
    end do
    half = 1
    do while (half < size(x))
      do start = 0, size(x) - 1, 2*half
        do i = start, start + half - 1
          t = roots(half + i - start)*x(i + half)
          x(i + half) = x(i) - t
          x(i) = x(i) + t
        end do
      end do
      half = 2*half
    end do
  end subroutine
end program
