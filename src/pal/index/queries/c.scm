(function_definition declarator: (function_declarator declarator: (_) @name)) @function
(function_definition declarator: (_ (function_declarator declarator: (_) @name))) @function
(preproc_function_def name: (_) @name) @function
(struct_specifier name: (_) @name body: (_)) @container
(enum_specifier name: (_) @name body: (_)) @type
(type_definition declarator: (type_identifier) @name) @type
(preproc_def name: (_) @constant)
(enumerator name: (_) @constant)
(preproc_include path: (_) @import)
(call_expression function: [(identifier) @reference (field_expression field: (_) @reference)])
