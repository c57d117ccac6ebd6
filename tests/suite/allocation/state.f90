! The variables that the statements under test work on, and a printout of all of them.
module m
  type t
    integer :: id = 3
    integer, allocatable :: owned(:)
  contains
    final :: finish
  end type
  type, extends(t) :: e
    integer :: more = 4
  end type
  type plain
    integer :: x, y, z
  end type

  integer(8) :: three = 3, zero = 0, vast = 2_8**58
  integer :: s = 0, finals = 0, i
  logical(1) :: l = .false.
  character(90) :: message = 'none'
  character(7) :: brief = 'none'
  integer, target :: v(-3:6) = [(i * i, i = 1, 10)], w(2:4, 0:3) = reshape([(i, i = 1, 12)], [3, 4])
  character(5), target :: words(3) = ['alpha', 'beta ', 'gamma']
  complex(8) :: pair(2) = [(1, 2), (3, 4)]
  type(plain), target :: plains(3) = [plain(1, 2, 3), plain(4, 5, 6), plain(7, 8, 9)]
  type(t), target :: ts(2)
  type(e), target :: es(2)

  integer, allocatable :: a(:), b(:), a2(:, :), a0
  integer, pointer :: p(:) => null(), q(:) => null(), p2(:, :) => null(), p0 => null()
  complex(8), allocatable :: z(:)
  character(:), allocatable :: c, cs(:)
  character(:), pointer :: cp => null()
  character(3, 4), allocatable :: wide(:)
  character(:, 4), allocatable :: wider
  character(7), allocatable :: c7(:)
  type(plain), allocatable :: pl(:)
  type(t), allocatable :: ta(:)
  type(t), pointer :: tp(:) => null()
  class(t), allocatable :: ca(:), cb(:)
  class(t), pointer :: cq(:) => null()
  class(*), allocatable :: u(:), uz(:), u0
  class(*), pointer :: up(:) => null()
contains
  impure elemental subroutine finish(x)
    type(t), intent(inout) :: x
    finals = finals + x%id
  end

  subroutine show(statement)
    character(*) :: statement
    print '(a)', statement
    print *, s, finals, l, message, brief, v, w, words, plains
    if (allocated(a)) print *, 'a', lbound(a), ubound(a), a
    if (allocated(b)) print *, 'b', lbound(b), ubound(b), b
    if (allocated(a2)) print *, 'a2', lbound(a2), ubound(a2), a2
    if (allocated(a0)) print *, 'a0', a0
    if (associated(p)) print *, 'p', lbound(p), ubound(p), p
    if (associated(q)) print *, 'q', lbound(q), ubound(q), q
    if (associated(p2)) print *, 'p2', lbound(p2), ubound(p2), p2
    if (associated(p0)) print *, 'p0', p0
    if (allocated(z)) print *, 'z', lbound(z), z
    if (allocated(c)) print *, 'c', len(c), c
    if (allocated(cs)) print *, 'cs', len(cs), lbound(cs), ubound(cs), cs
    if (associated(cp)) print *, 'cp', len(cp), cp
    if (allocated(wide)) print *, 'wide', transfer(wide, [0])
    if (allocated(wider)) print *, 'wider', len(wider), transfer(wider, [0])
    if (allocated(c7)) print *, 'c7', lbound(c7), ubound(c7), c7
    if (allocated(pl)) print *, 'pl', lbound(pl), pl
    call each('ts', [1], ts)
    if (allocated(ta)) call each('ta', lbound(ta), ta)
    if (associated(tp)) call each('tp', lbound(tp), tp)
    if (allocated(ca)) call each('ca', lbound(ca), ca)
    if (allocated(cb)) call each('cb', lbound(cb), cb)
    if (associated(cq)) call each('cq', lbound(cq), cq)
    if (allocated(u)) call each('u', lbound(u), u)
    if (allocated(uz)) call each('uz', lbound(uz), uz)
    if (associated(up)) call each('up', lbound(up), up)
    if (allocated(u0)) call one(u0)
    print *, same_type_as(ca, ts), same_type_as(cb, ts), same_type_as(cq, ts)
  end

  subroutine each(name, lower, x)
    character(*) :: name
    integer :: lower(1), j
    class(*) :: x(:)
    print *, name, lower, size(x)
    do j = 1, size(x)
      call one(x(j))
    end do
  end

  subroutine one(x)
    class(*) :: x
    select type (x)
    type is (integer)
      print *, 'integer', x
    type is (complex(8))
      print *, 'complex', x
    type is (character(*))
      print *, 'character', len(x), x
    class is (t)
      print *, 't', x%id
      if (allocated(x%owned)) print *, 'owns', x%owned
      select type (x)
      type is (e)
        print *, 'e', x%more
      end select
    class default
      print *, 'unknown'
    end select
  end
end
