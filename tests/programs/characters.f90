program characters
  implicit none
  character(8) :: word = 'fortran'
  character(:), allocatable :: text, list(:)
  character(kind=4, len=4) :: wide
  character(3) :: codes(2) = ['abc', 'xyz']
  integer :: i
  text = trim(word)//' "quoted" \'//achar(65)
  print *, text, len(text), index(text, 'ran'), scan(text, 'aq'), verify(word, 'fort')
  print *, word(2:4), word < 'g', word == 'fortran', adjustr(word), repeat(word(:2), 3), len_trim(word)
  word(3:) = word
  list = [character(4) :: 'a', 'bcd', word]
  print *, word, list, len(list), list(:)(2:3), codes(2:1:-1)(2:), max(codes(1), codes(2))
  wide = codes(2)
  wide(4:4) = char(955, 4)
  print *, (ichar(wide(i:i)), i=1, 4), len(wide//4_'é')
  word = wide(:3)
  print *, word, shout(word(:3)), fixed(), len(word(5:2))
  call lengths(codes, 3, 'hello')
contains
  function shout(s) result(r)
    character(*), intent(in) :: s
    character(len(s) + 1) :: r
    r = s//'!'
  end function
  character(2) function fixed()
    fixed = 'ok'
  end function
  subroutine lengths(a, n, b)
    character(*) :: a(2), b
    integer :: n
    character(n) :: local(2)
    local = b
    print *, len(a), len(b), a(2), local
  end subroutine
end program
