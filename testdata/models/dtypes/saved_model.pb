Ù*
¢u
.
Identity

input"T
output"T"	
Ttype
C
Placeholder
output"dtype"
dtypetype"
shapeshape:"serve*2.21.02v2.21.0-rc1-5-ga481b10260dØ
P
PlaceholderPlaceholder*
_output_shapes
:*
dtype0
*
shape:
R
Placeholder_1Placeholder*
_output_shapes
:*
dtype0*
shape:
R
Placeholder_2Placeholder*
_output_shapes
:*
dtype0*
shape:
R
Placeholder_3Placeholder*
_output_shapes
:*
dtype0*
shape:
R
Placeholder_4Placeholder*
_output_shapes
:*
dtype0*
shape:
R
Placeholder_5Placeholder*
_output_shapes
:*
dtype0*
shape:
R
Placeholder_6Placeholder*
_output_shapes
:*
dtype0*
shape:
R
Placeholder_7Placeholder*
_output_shapes
:*
dtype0*
shape:
R
Placeholder_8Placeholder*
_output_shapes
:*
dtype0*
shape:
R
Placeholder_9Placeholder*
_output_shapes
:*
dtype0*
shape:
S
Placeholder_10Placeholder*
_output_shapes
:*
dtype0*
shape:
S
Placeholder_11Placeholder*
_output_shapes
:*
dtype0	*
shape:
S
Placeholder_12Placeholder*
_output_shapes
:*
dtype0*
shape:
S
Placeholder_13Placeholder*
_output_shapes
:*
dtype0*
shape:
S
Placeholder_14Placeholder*
_output_shapes
:*
dtype0*
shape:
S
Placeholder_15Placeholder*
_output_shapes
:*
dtype0*
shape:
S
Placeholder_16Placeholder*
_output_shapes
:*
dtype0*
shape:
S
Placeholder_17Placeholder*
_output_shapes
:*
dtype0*
shape:
S
Placeholder_18Placeholder*
_output_shapes
:*
dtype0*
shape:
S
Placeholder_19Placeholder*
_output_shapes
:*
dtype0*
shape:
S
Placeholder_20Placeholder*
_output_shapes
:*
dtype0*
shape:
S
Placeholder_21Placeholder*
_output_shapes
:*
dtype0*
shape:
S
Placeholder_22Placeholder*
_output_shapes
:*
dtype0*
shape:
D
IdentityIdentityPlaceholder*
T0
*
_output_shapes
:
H

Identity_1IdentityPlaceholder_1*
T0*
_output_shapes
:
H

Identity_2IdentityPlaceholder_2*
T0*
_output_shapes
:
H

Identity_3IdentityPlaceholder_3*
T0*
_output_shapes
:
H

Identity_4IdentityPlaceholder_4*
T0*
_output_shapes
:
H

Identity_5IdentityPlaceholder_5*
T0*
_output_shapes
:
H

Identity_6IdentityPlaceholder_6*
T0*
_output_shapes
:
H

Identity_7IdentityPlaceholder_7*
T0*
_output_shapes
:
H

Identity_8IdentityPlaceholder_8*
T0*
_output_shapes
:
H

Identity_9IdentityPlaceholder_9*
T0*
_output_shapes
:
J
Identity_10IdentityPlaceholder_10*
T0*
_output_shapes
:
J
Identity_11IdentityPlaceholder_11*
T0	*
_output_shapes
:
J
Identity_12IdentityPlaceholder_12*
T0*
_output_shapes
:
J
Identity_13IdentityPlaceholder_13*
T0*
_output_shapes
:
J
Identity_14IdentityPlaceholder_14*
T0*
_output_shapes
:
J
Identity_15IdentityPlaceholder_15*
T0*
_output_shapes
:
J
Identity_16IdentityPlaceholder_16*
T0*
_output_shapes
:
J
Identity_17IdentityPlaceholder_17*
T0*
_output_shapes
:
J
Identity_18IdentityPlaceholder_18*
T0*
_output_shapes
:
J
Identity_19IdentityPlaceholder_19*
T0*
_output_shapes
:
J
Identity_20IdentityPlaceholder_20*
T0*
_output_shapes
:
J
Identity_21IdentityPlaceholder_21*
T0*
_output_shapes
:
J
Identity_22IdentityPlaceholder_22*
T0*
_output_shapes
:"ª*E
bfloat169

x
Placeholder_3:0
y
Identity_3:0*=
bool5

x
Placeholder:0

y

Identity:0
*G

complex1289

x
Placeholder_7:0
y
Identity_7:0*F
	complex649

x
Placeholder_6:0
y
Identity_6:0*D
float169

x
Placeholder_2:0
y
Identity_2:0*D
float329

x
Placeholder_4:0
y
Identity_4:0*D
float649

x
Placeholder_5:0
y
Identity_5:0*L
float8_e4m3fn;

x
Placeholder_22:0
y
Identity_22:0*J
float8_e5m2;

x
Placeholder_21:0
y
Identity_21:0*B
int169

x
Placeholder_9:0
y
Identity_9:0*D
int32;

x
Placeholder_10:0
y
Identity_10:0*D
int64;

x
Placeholder_11:0	
y
Identity_11:0	*A
int89

x
Placeholder_8:0
y
Identity_8:0*E
qint16;

x
Placeholder_18:0
y
Identity_18:0*E
qint32;

x
Placeholder_20:0
y
Identity_20:0*D
qint8;

x
Placeholder_16:0
y
Identity_16:0*F
quint16;

x
Placeholder_19:0
y
Identity_19:0*E
quint8;

x
Placeholder_17:0
y
Identity_17:0*C
string9

x
Placeholder_1:0
y
Identity_1:0*E
uint16;

x
Placeholder_13:0
y
Identity_13:0*E
uint32;

x
Placeholder_14:0
y
Identity_14:0*E
uint64;

x
Placeholder_15:0
y
Identity_15:0*D
uint8;

x
Placeholder_12:0
y
Identity_12:0