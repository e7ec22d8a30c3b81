(function_declaration name: (simple_identifier) @name) @function
(init_declaration "init" @name) @function
(class_declaration name: (_) @name) @container
(protocol_declaration name: (_) @name) @type
