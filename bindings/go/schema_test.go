package kandev

import (
	"encoding/json"
	"go/ast"
	"go/parser"
	"go/token"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"
)

type schema = map[string]any

// held compares Go's hand-written types with the JSON API's schema.
type held struct {
	t    *testing.T
	defs schema
	seen map[string]bool
}

// cases flattens references and alternatives.
func (h held) cases(of any) []schema {
	object, _ := of.(schema)
	all := []schema{object}
	if ref, isRef := object["$ref"].(string); isRef {
		all = append(all, h.cases(h.defs[strings.TrimPrefix(ref, "#/$defs/")])...)
	}
	for _, key := range []string{"anyOf", "oneOf", "allOf"} {
		parts, _ := object[key].([]any)
		for _, part := range parts {
			all = append(all, h.cases(part)...)
		}
	}
	return all
}

// below gathers what the cases of a schema have under a key, or under a property if one is named.
func (h held) below(of any, key, property string) schema {
	var found []any
	for _, alternative := range h.cases(of) {
		part := alternative[key]
		if properties, _ := part.(schema); property != "" {
			part = properties[property]
		}
		if part != nil {
			found = append(found, part)
		}
	}
	if found == nil {
		return nil
	}
	return schema{"anyOf": found}
}

func (h held) compare(place string, goType reflect.Type, of any) {
	kinds := map[reflect.Kind]string{
		reflect.String: "string", reflect.Bool: "boolean", reflect.Int: "integer", reflect.Float64: "number",
		reflect.Slice: "array", reflect.Map: "object", reflect.Struct: "object",
	}
	if goType == reflect.TypeFor[time.Time]() {
		goType = reflect.TypeFor[string]()
	}
	if goType.Kind() == reflect.Pointer {
		h.compare(place, goType.Elem(), of)
		return
	}
	types, _ := json.Marshal(h.below(of, "type", ""))
	if goType == reflect.TypeFor[json.RawMessage]() || goType.Kind() == reflect.Interface || string(types) == "null" {
		return
	}
	if !strings.Contains(string(types), `"`+kinds[goType.Kind()]+`"`) {
		h.t.Errorf("%s is a %s, and the schema has %s", place, goType, types)
	}
	switch goType.Kind() {
	case reflect.Slice:
		h.compare(place+"[]", goType.Elem(), h.below(of, "items", ""))
	case reflect.Map:
		h.compare(place+"{}", goType.Elem(), h.below(of, "additionalProperties", ""))
	case reflect.Struct:
		h.seen[goType.Name()] = true
		for _, field := range reflect.VisibleFields(goType) {
			name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
			if field.Anonymous {
				h.seen[field.Name] = true
			} else if name == "" || name == "-" {
				continue
			} else if property := h.below(of, "properties", name); property == nil {
				h.t.Errorf("the schema has no %s.%s, which %s has", place, name, goType)
			} else {
				h.compare(place+"."+name, field.Type, property)
			}
		}
	}
}

func TestEveryJSONFieldIsInTheSchema(t *testing.T) {
	reply, err := call[struct{ API schema }]("schemas", object{})
	if err != nil {
		t.Fatal(err)
	}
	h := held{t, reply.API["$defs"].(schema), map[string]bool{}}
	for place, value := range map[string]any{
		"error":                                           Error{},
		"methods.analyze.reply":                           Analysis{},
		"methods.check.reply.findings":                    []Finding{},
		"methods.check.request.policy":                    Policy{},
		"methods.check.request.profiles":                  []Profile{},
		"methods.catalogue.reply.families":                []Family{},
		"methods.diff.reply":                              Difference{},
		"methods.effective_configuration.request.session": SessionRow{},
		"methods.explain.reply":                           Explanation{},
		"methods.find_original.reply":                     Original{},
		"methods.fix.reply":                               Fixed{},
		"methods.launch_profile.request":                  Candidates{},
		"methods.migrate.reply":                           Migrated{},
		"methods.resolve_family.reply":                    ResolvedFamily{},
		"methods.route.reply":                             Routing{},
		"methods.route.request.sessions":                  []TaskSession{},
		"methods.schemas.reply":                           Schemas{},
		"methods.set.reply":                               Edited{},
		"methods.to_stored.reply":                         Conversion{},
		"methods.validate.reply":                          Outline{},
		"operations.start.end_turn.turn":                  TurnEnd{},
		"operations.next":                                 message{},
	} {
		var of any = reply.API
		for _, name := range strings.Split(place, ".") {
			if of = h.below(of, "properties", name); of.(schema) == nil {
				t.Fatalf("the schema has no %s", place)
			}
		}
		h.compare(place, reflect.TypeOf(value), of)
	}
	h.compare("Task", reflect.TypeFor[Task](), h.defs["SpawnTask"])
	h.compare("SessionProfile", reflect.TypeFor[SessionProfile](), h.defs["SessionProfile"])

	// The schema takes these as any JSON: Kandev's own shapes, ACP's, MCP's, and what a store only keeps.
	free := []string{"Action", "Step", "Option", "Choice", "Event", "Change", "EventWarning", "StatusMessage", "Tool"}
	files, _ := filepath.Glob("*.go")
	for _, file := range slices.DeleteFunc(files, func(name string) bool { return strings.HasSuffix(name, "_test.go") }) {
		source, err := parser.ParseFile(token.NewFileSet(), file, nil, 0)
		if err != nil {
			t.Fatal(err)
		}
		ast.Inspect(source, func(node ast.Node) bool {
			if spec, isType := node.(*ast.TypeSpec); isType && spec.Name.IsExported() {
				fields, isStruct := spec.Type.(*ast.StructType)
				hasTags := isStruct && slices.ContainsFunc(fields.Fields.List, func(field *ast.Field) bool { return field.Tag != nil })
				if hasTags && !h.seen[spec.Name.Name] && !slices.Contains(free, spec.Name.Name) {
					t.Errorf("%s has JSON fields, and is not compared with the schema", spec.Name.Name)
				}
			}
			return true
		})
	}
}
