module shared_arrays
  use iso_c_binding
  type, bind(c) :: particle
    integer(c_int8_t) :: charge
    real(c_double) :: mass
  end type
contains
  ! The elements in Fortran's order, after the shape and whether they are contiguous.
  subroutine gather(a, facts, elements)
    integer, intent(in) :: a(:, :, :)
    integer, intent(out) :: facts(4), elements(*)
    facts = [shape(a), merge(1, 0, is_contiguous(a))]
    elements(:size(a)) = pack(a, .true.)
  end

  subroutine number(a)
    complex(8), intent(out) :: a(:, :)
    forall (i = 1:size(a, 1), j = 1:size(a, 2)) a(i, j) = cmplx(i, j, 8)
  end

  real(8) function mixed(names, keep, flags, particles)
    character(*), intent(in) :: names(:)
    logical, intent(in) :: keep(:)
    logical(1), intent(in) :: flags(:)
    type(particle), intent(in) :: particles(:)
    mixed = sum(particles%mass * particles%charge, keep .and. flags .and. names /= 'no') + 1000 * len(names)
  end

  subroutine table(n, a)
    integer, value :: n
    real(8), allocatable, intent(out) :: a(:, :)
    allocate(a(-1:0, n))
    forall (i = -1:0, j = 1:n) a(i, j) = 10 * j + i
  end

  function greeting() result(text)
    character(:), allocatable :: text
    text = 'hello'
  end
end
