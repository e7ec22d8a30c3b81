(function_declaration name: (_) @name) @function
(class_declaration name: (_) @name) @container
(object_declaration name: (_) @name) @container
