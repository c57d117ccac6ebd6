      BLOCK DATA
      COMMON /SHARED/ N, X(3), TAG
      CHARACTER*4 TAG
      DATA N, X, TAG /3, 1.0, 2.0, 3.0, 'INIT'/
      END
      PROGRAM BLOCKS
      COMMON /SHARED/ N, X(3), TAG
      CHARACTER*4 TAG
      COMMON D, K
      DOUBLE PRECISION D
      INTEGER WORDS(2), BITS
      EQUIVALENCE (R, BITS), (D, WORDS)
      SQUARE(T) = T*T
      R = 1.0
      D = 2D0
      K = 5
      PRINT *, N, X, TAG, BITS, WORDS, SQUARE(X(3))
      CALL FIRST(1)
      CALL OTHER
      PRINT *, X, HALF(3.0), IHALF(9)
      END
      SUBROUTINE FIRST(M)
      COMMON /SHARED/ N, A, B
      COMMON IPAD(2), K
      A = M + K
      ENTRY OTHER
      B = B*2
      END
      FUNCTION HALF(X)
      HALF = X/2
      RETURN
      ENTRY IHALF(I)
      IHALF = I/2
      END
