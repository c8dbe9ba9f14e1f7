version: 1
cases:
  - name: a failed assertion names its place
    config: {op: crash}
    expect: {failure: 'assertion in crash at policy.c:10: !boom'}

  - {name: standard output reaches the log, config: {op: print, text: hello}, expect: {verdicts: [], logs: [hello]}}

  - name: memory goes on past the SDK's first block, and what that holds is kept
    config: {op: spill, text: 'abcdefg'}
    expect: {verdicts: [], reason: <abcdefg 114688 114688>}

  - name: JSON of every type is read
    config: {op: parse, text: ' { "a" : [ 1 , -0.5e+1 , true , false , null ] , "b\u0041" : { } , "c" : [ ] } '}
    expect: {verdicts: [], reason: "<( a: ( 1 -5 yes no null ) bA: ( ) c: ( ) )>"}

  - name: JSON escapes become UTF-8, and half a pair is replaced
    config: {op: parse, text: '"\"\\\/ \u00e9 \u65e5 \ud83d\ude80 \ud83d \u0000"'}
    expect: {verdicts: [], reason: '<"\/ é 日 🚀 � �>'}

  - {name: empty text is not JSON, config: {op: parse, text: ''}, expect: &missing {verdicts: [], reason: <missing>}}
  - {name: a cut string is not JSON, config: {op: parse, text: '"a'}, expect: *missing}
  - {name: a cut escape is not JSON, config: {op: parse, text: '"a\'}, expect: *missing}
  - {name: a short code is not JSON, config: {op: parse, text: '"\u12"'}, expect: *missing}
  - {name: a cut list is not JSON, config: {op: parse, text: '[1,'}, expect: *missing}
  - {name: a last comma is not JSON, config: {op: parse, text: '[1,]'}, expect: *missing}
  - {name: a wrong end is not JSON, config: {op: parse, text: '[1}'}, expect: *missing}
  - {name: a bare key is not JSON, config: {op: parse, text: '{a: 1}'}, expect: *missing}
  - {name: a lone key is not JSON, config: {op: parse, text: '{"a"}'}, expect: *missing}
  - {name: a leading zero is not JSON, config: {op: parse, text: '01'}, expect: *missing}
  - {name: a bare point is not JSON, config: {op: parse, text: '1.'}, expect: *missing}
  - {name: text after it is not JSON, config: {op: parse, text: '1 2'}, expect: *missing}

  - name: nesting past the limit is not JSON
    config:
      op: parse
      text: >-
        [[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[
        [[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[
        [[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[
        ]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]
        ]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]
        ]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]
    expect: *missing
